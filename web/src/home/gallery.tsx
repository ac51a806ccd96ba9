// The links from the first page to the demos and the recipes.

import { ArrowRight, Gauge, GitFork, PenLine, Search } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { DEMOS, type DemoName } from "../shared/demos.ts";

/** The heights of a waveform's bars: a few syllables. */
const WAVE = Array.from({ length: 39 }, (_, i) =>
  Math.round(6 + 52 * Math.abs(Math.sin(i / 3.1) * Math.sin(i * 1.7 + 1))),
);

/** The demos that get a large card, each with a sketch of what it does. */
const SKETCHES = {
  chat: (
    <>
      <rect class="solid" x="140" y="18" width="130" height="30" rx="15" />
      <path class="on-solid" d="M158 33h94" />
      <rect class="sheet" x="30" y="58" width="190" height="56" rx="15" />
      <path d="M48 77h152M48 95h84" />
      <path class="bright" d="M146 89v12" />
    </>
  ),
  transcribe: (
    <>
      {WAVE.map((height, i) => (
        <path
          key={i}
          class={i < 25 ? "bright" : ""}
          d={`M${36 + 6 * i} ${46 - height / 2}v${height}`}
        />
      ))}
      <path d="M37 94h40m14 0h70m14 0h24m14 0h50M37 112h62m14 0h38" />
    </>
  ),
  inspect: (
    <>
      <path
        class="wire"
        d="M78 66c20 0 14-30 40-30h64c26 0 20 30 40 30-20 0-14 30-40 30h-64c-26 0-20-30-40-30"
      />
      <rect class="sheet" x="22" y="51" width="60" height="30" rx="8" />
      <rect class="solid" x="116" y="21" width="68" height="30" rx="8" />
      <rect class="sheet" x="116" y="81" width="68" height="30" rx="8" />
      <rect class="sheet" x="218" y="51" width="60" height="30" rx="8" />
      <path d="M38 66h28M132 96h36M234 66h28" />
      <path class="on-solid" d="M132 36h36" />
    </>
  ),
};

const ICONS: Record<Exclude<DemoName, keyof typeof SKETCHES>, typeof Search> = {
  train: PenLine,
  search: Search,
  dynamic: GitFork,
  benchmark: Gauge,
};

/** The manual's recipes, by their files' names. */
const RECIPES = {
  search: "Embed text and search it",
  classify: "Classify an image",
  detect: "Find objects in an image",
  chat: "Chat with a language model",
  transcribe: "Transcribe speech",
  "scikit-learn": "Run a scikit-learn model",
};

function Card({ name, children }: { name: string; children: ComponentChildren }) {
  const { title, lead } = DEMOS[name as DemoName];
  return (
    <li>
      <a class="tile" href={`${name}.html`}>
        {children}
        <h3>{title}</h3>
        <p class="muted">{lead}</p>
      </a>
    </li>
  );
}

/** A card for each demo. */
export function Gallery() {
  return (
    <>
      <ul class="cards large">
        {Object.entries(SKETCHES).map(([name, sketch]) => (
          <Card key={name} name={name}>
            <svg class="sketch" viewBox="0 0 300 132" aria-hidden="true">
              {sketch}
            </svg>
          </Card>
        ))}
      </ul>
      <ul class="cards small">
        {Object.entries(ICONS).map(([name, Icon]) => (
          <Card key={name} name={name}>
            <Icon />
          </Card>
        ))}
      </ul>
    </>
  );
}

/** A link to each recipe. */
export function Recipes() {
  return (
    <ul class="recipes">
      {Object.entries(RECIPES).map(([name, title]) => (
        <li key={name}>
          <a class="tile" href={`manual/recipes/${name}.html`}>
            {title} <ArrowRight />
          </a>
        </li>
      ))}
    </ul>
  );
}
