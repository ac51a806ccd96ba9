import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { press, visit } from "./support.mjs";

const PHONE = { width: 390, height: 844 };

const heading = (page, name) => page.getByRole("heading", { name, level: 1 }).waitFor();
const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).first().click();

/**
 * Runs in the browser. It fetches every page that links lead to from the present one, lays each out
 * in place of the present one, and gives their paths and what is wrong with them.
 */
async function crawl() {
  const site = new URL("..", location.href).href;
  const [links, anchors, faults] = [[{ from: "", to: new URL(location.href) }], new Map(), []];
  for (const { from, to } of links) {
    const path = to.href.slice(site.length).split("#")[0];
    if (!to.href.startsWith(site)) {
      if (to.origin === location.origin) faults.push(`${from} leaves the site for ${to.pathname}`);
      continue;
    }
    if (!anchors.has(path)) {
      const response = await fetch(to);
      if (!response.ok) faults.push(`${from} links to ${path}, which is missing`);
      const isPage = response.ok && /^(manual|reference)\/.*\.html$/.test(path);
      const page = new DOMParser().parseFromString(
        isPage ? await response.text() : "",
        "text/html",
      );
      anchors.set(path, new Set(Array.from(page.querySelectorAll("[id]"), ({ id }) => id)));
      for (const element of page.querySelectorAll("[href], [src]")) {
        const target = new URL(element.getAttribute("href") ?? element.getAttribute("src"), to);
        links.push({ from: path, to: target });
        if (element.hasAttribute("src")) element.src = target;
      }
      document.body.replaceWith(page.body);
      if (document.documentElement.scrollWidth > innerWidth) faults.push(`${path} is too wide`);
    }
    if (to.hash && !anchors.get(path).has(decodeURIComponent(to.hash.slice(1)))) {
      faults.push(`${from} links to ${path}${to.hash}, which is no heading`);
    }
  }
  return { paths: [...anchors.keys()], faults };
}

test("every link and anchor leads somewhere, and every page fits a phone", async (t) => {
  const { page } = await visit(t, "manual/index", { plain: true, gpu: false, viewport: PHONE });
  const sidebar = await page
    .locator('nav[aria-label="Contents"] a')
    .evaluateAll((links) => links.map((link) => link.getAttribute("href")));
  const { paths, faults } = await page.evaluate(crawl);
  assert.deepEqual(faults, []);

  for (const file of globSync("**/*.md", { cwd: join(root, "docs") })) {
    const isListed = file === "README.md" || sidebar.includes(file.replace(".md", ".html"));
    assert.ok(isListed, `no table of docs/README.md lists ${file}`);
  }
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  for (const path of Object.keys(exports).filter((path) => /^\.(\/\w+)?$/.test(path))) {
    const entry = posix.join("heddle", path);
    const pages = paths.filter((address) => address.startsWith(`reference/${entry}/`));
    for (const name of Object.keys(await import(entry)).filter((name) => name !== "default")) {
      const hasPage = pages.some((address) => address.endsWith(`/${name}.html`));
      assert.ok(hasPage, `${name} of ${entry} has no page`);
    }
  }
});

test("on a phone, the drawer leads to a recipe, the reference and the demos", async (t) => {
  const { page } = await visit(t, "manual/sessions", { plain: true, gpu: false, viewport: PHONE });
  const contents = page.getByRole("navigation", { name: "Contents" });
  assert.ok(await contents.isHidden());
  await press(page, "Contents");
  assert.equal(await contents.getByRole("heading").first().innerText(), "Recipes");
  await follow(contents, "Chat");
  await heading(page, "Chat");

  await press(page, "Contents");
  await follow(page, "Reference");
  await follow(page.getByRole("main"), "Decoder");
  await page.getByText(/^generate\(ids: /).waitFor();

  await press(page, "Contents");
  await follow(page, "Demos");
  await page.waitForURL("**/some/folder/index.html");
});

test("code is highlighted, and is copied as the docs have it", async (t) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const { page } = await visit(t, "manual/sessions", { gpu: false, permissions });
  const listing = page.locator(".listing").filter({ hasText: "await" }).first();
  const colours = await listing
    .locator("span[style]")
    .evaluateAll((spans) => spans.map((span) => getComputedStyle(span).color));
  assert.ok(new Set(colours).size > 2);

  await listing.getByRole("button", { name: "Copy" }).click();
  await listing.getByRole("button", { name: "Copied" }).waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.ok(readFileSync(join(root, "docs/sessions.md"), "utf8").includes(`\n${copied}\n\`\`\``));
});

test("the manual and the demos share the choice of theme", async (t) => {
  const { page } = await visit(t, "dynamic", { plain: true, gpu: false, colorScheme: "light" });
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const demo = page.url();
  await page.getByRole("button", { name: "Light or dark" }).waitFor();
  const light = await ground();
  await press(page, "Light or dark");
  const dark = await ground();
  assert.notEqual(dark, light);

  await page.goto(new URL("manual/index.html", demo).href);
  assert.equal(await ground(), dark);
  await press(page, "Light or dark");
  await page.goto(demo);
  await page.getByRole("button", { name: "Light or dark" }).waitFor();
  assert.equal(await ground(), light);
});

test("search finds a guide and a method, and says when it finds nothing", async (t) => {
  const { page } = await visit(t, "manual/recipes/chat", { plain: true, gpu: false });
  const dialog = page.getByRole("dialog", { name: "Search" });
  await press(page, "Search");
  await dialog.getByRole("textbox").fill("ψψψ");
  await dialog.getByRole("status").getByText("No page has “ψψψ”.").waitFor();
  await dialog.getByRole("textbox").fill("calibration");
  await dialog.getByRole("link", { name: /^Quantising/ }).click();
  await page.waitForURL("**/some/folder/manual/quantizing.html*");

  await press(page, "Search");
  await dialog.getByRole("textbox").fill("runSync");
  await dialog.getByRole("link", { name: /^Session › runSync/ }).click();
  await page.waitForURL("**/some/folder/reference/heddle/classes/Session.html#runsync");
});
