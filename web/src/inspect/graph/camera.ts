// Pans and zooms a diagram. That changes one attribute, and draws nothing again until the view has
// moved far.

import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Box, Layout } from "./layout-worker.ts";

const MARGIN = 24;
const PAN_STEP = 80;
const READABLE_SCALE = 0.85;
/** Below this, boxes are specks, and the overview serves better. */
const LEAST_SCALE = 0.12;
/** What is drawn reaches one to two of these beyond the view. */
const BAND = 3000;

/** The view of one layout. */
export class Camera {
  readonly #frame: HTMLElement;
  readonly #layout: Layout;
  readonly #zoom = zoom<HTMLElement, unknown>().scaleExtent([LEAST_SCALE, 3]).clickDistance(4);
  readonly #observer: ResizeObserver;

  /** `onMove` gets the transform to apply, and the heights between which to draw. */
  constructor(
    frame: HTMLElement,
    layout: Layout,
    onMove: (transform: string, top: number, bottom: number) => void,
  ) {
    this.#frame = frame;
    this.#layout = layout;
    this.#zoom
      // The wheel scrolls the page past a diagram that is not in use. A pinch comes with Control.
      .filter((event: MouseEvent) => {
        if (event.type === "wheel") return event.ctrlKey || frame === document.activeElement;
        return !event.button && event.type !== "dblclick";
      })
      .on("zoom", ({ transform }: D3ZoomEvent<HTMLElement, unknown>) => {
        const band = (y: number) => Math.floor(transform.invertY(y) / BAND);
        onMove(`${transform}`, (band(0) - 1) * BAND, (band(frame.clientHeight) + 2) * BAND);
      });
    select(frame).call(this.#zoom).call(this.#zoom.transform, this.#start());

    // What is in the middle stays there when the window changes its width.
    let width = frame.clientWidth;
    this.#observer = new ResizeObserver(() => {
      this.#panBy((frame.clientWidth - width) / 2, 0);
      width = frame.clientWidth;
    });
    this.#observer.observe(frame);
  }

  dispose(): void {
    this.#observer.disconnect();
  }

  zoomBy(factor: number): void {
    this.#zoom.scaleBy(select(this.#frame), factor);
  }

  /** Moves the view by some steps. */
  pan(right: number, down: number): void {
    this.#panBy(-right * PAN_STEP, -down * PAN_STEP);
  }

  /** Brings a box to the middle, unless it can be read where it is. */
  reveal(box: Box): void {
    const { clientWidth, clientHeight } = this.#frame;
    const transform = zoomTransform(this.#frame);
    const [x, y] = transform.apply([box.x, box.y]);
    const fits = (middle: number, size: number, room: number) =>
      Math.abs(middle - room / 2) < (room - transform.k * size) / 2;
    const isTiny = transform.k < READABLE_SCALE / 2;
    if (!isTiny && fits(x, box.width, clientWidth) && fits(y, box.height, clientHeight)) return;
    if (isTiny) this.#zoom.scaleTo(select(this.#frame), READABLE_SCALE);
    this.#zoom.translateTo(select(this.#frame), box.x, box.y);
  }

  #panBy(right: number, down: number): void {
    const { k } = zoomTransform(this.#frame);
    this.#zoom.translateBy(select(this.#frame), right / k, down / k);
  }

  /** The top of the graph, in its middle if it is narrow enough to be read so. */
  #start() {
    const { left, width, boxes } = this.#layout;
    const { clientWidth } = this.#frame;
    const first = boxes[0]!;
    const middle = READABLE_SCALE * width < clientWidth ? left + width / 2 : first.x;
    return zoomIdentity
      .translate(clientWidth / 2, MARGIN)
      .scale(READABLE_SCALE)
      .translate(-middle, first.height / 2 - first.y);
  }
}
