import { type PlotOptions, plot } from "@observablehq/plot";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** An Observable Plot, as wide as its place. It is drawn again when `options` is another object. */
export function Chart({ label, options }: { label: string; options: PlotOptions }) {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);

  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(holder.current!);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (width > 0) holder.current!.replaceChildren(plot({ ...options, width }));
  }, [options, width]);

  const style = { height: `${options.height}px` };
  return <div ref={holder} class="chart" role="img" aria-label={label} style={style} />;
}
