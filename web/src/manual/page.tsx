// What a page of the manual or the reference does. Its HTML comes from web/manual/.

import { Check, Copy } from "lucide-preact";
import { render } from "preact";
import { useState } from "preact/hooks";
import "@fontsource-variable/instrument-sans";
import "@fontsource-variable/jetbrains-mono";
import "../styles/tokens.css";
import "../styles/base.css";
import "../styles/header.css";
import "./page.css";
import "./article.css";
import { switchTheme } from "../shared/theme.ts";
import { SearchDialog } from "./search.tsx";

function CopyButton({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <button
      type="button"
      aria-label={isCopied ? "Copied" : "Copy"}
      onClick={copy}
      onBlur={() => setCopied(false)}
    >
      {isCopied ? <Check /> : <Copy />}
    </button>
  );
}

const slotIn = (parent: Element) => parent.appendChild(document.createElement("div"));

document.querySelector("#theme")!.addEventListener("click", switchTheme);
render(<SearchDialog opener={document.querySelector("#search")!} />, slotIn(document.body));
for (const listing of document.querySelectorAll(".listing")) {
  render(<CopyButton text={listing.textContent} />, slotIn(listing));
}

// A long sidebar starts at the present page.
const contents = document.querySelector("#contents")!;
const current = contents.querySelector<HTMLElement>('[aria-current="page"]');
if (current && current.offsetTop > contents.clientHeight - current.offsetHeight) {
  contents.scrollTop = current.offsetTop - contents.clientHeight / 2;
}
