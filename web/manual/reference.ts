// The API reference. TypeDoc reads the package's published types, and writes Markdown.

import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import {
  Application,
  type Context,
  Converter,
  DeclarationReflection,
  type Reflection,
  ReflectionKind,
  type SomeType,
} from "typedoc";
import {
  load,
  type MarkdownPageEvent,
  MarkdownTheme,
  type NavigationItem,
  type PluginOptions,
} from "typedoc-plugin-markdown";
import { type Book, root, type Section } from "./book.ts";
import { render } from "./markdown.ts";

const folder = join(root, "build/reference");

/** The name that imports each file of types. Of several names for one file, the first is kept. */
function entryPoints(): Map<string, string> {
  const { name, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const names = new Map<string, string>();
  for (const [path, { types }] of Object.entries<{ types?: string }>(exports)) {
    if (types && !names.has(join(root, types)))
      names.set(join(root, types), posix.join(name, path));
  }
  return names;
}

/** Leaves out what only repeats a signature: "Inherited from", and parameters without a comment. */
class TerseTheme extends MarkdownTheme {
  override getRenderContext(page: MarkdownPageEvent<Reflection>) {
    const context = super.getRenderContext(page);
    const { partials, helpers } = context;
    partials.inheritance = () => "";
    partials.accessor = ({ getSignature, setSignature }, options) =>
      Object.entries({ get: getSignature, set: setSignature })
        .flatMap(([accessor, each]) =>
          each ? partials.signature(each, { ...options, accessor }) : [],
        )
        .join("\n\n");
    partials.signatureReturns = ({ parameters = [], comment }) =>
      [
        ...parameters.map(({ name, comment }) => [`\`${name}\``, comment?.summary] as const),
        ["Returns", comment?.getTag("@returns")?.content] as const,
      ]
        .flatMap(([name, text]) =>
          text?.length ? `- ${name}: ${helpers.getCommentParts(text)}` : [],
        )
        .join("\n");
    return context;
  }
}

/**
 * A type links to a base that is exported, such as `Module`, and a class then does not repeat its
 * members. A base that is not exported has no page, so it is not named, and its members stay.
 */
function tidyInheritance({ project }: Context) {
  const kinds = ReflectionKind.Class | ReflectionKind.Interface;
  for (const type of project.getReflectionsByKind(kinds)) {
    if (!(type instanceof DeclarationReflection)) continue;
    const isHidden = (base: SomeType) =>
      base.type === "reference" && base.package === project.packageName && !base.reflection;
    type.extendedTypes = type.extendedTypes?.filter((base) => !isHidden(base));
    const hasBase = type.extendedTypes?.some((base) => "reflection" in base && base.reflection);
    if (!hasBase || !type.kindOf(ReflectionKind.Class)) continue;
    for (const member of type.children?.filter(({ inheritedFrom }) => inheritedFrom) ?? []) {
      project.removeReflection(member);
    }
  }
}

const FORMAT: PluginOptions = {
  entryFileName: "index",
  hidePageHeader: true,
  hideBreadcrumbs: true,
  expandObjects: true,
  expandParameters: true,
  parametersFormat: "none",
  indexFormat: "table",
  // A title leaves out the type parameters.
  pageTitleTemplates: { module: "{name}", member: ({ rawName }) => rawName.replace(/<.*/s, "") },
  navigationModel: { excludeFolders: true },
  navigationJson: join(folder, "navigation.json"),
};

async function writeMarkdown() {
  const names = entryPoints();
  const app = await Application.bootstrapWithPlugins(
    {
      ...FORMAT,
      plugin: [load],
      theme: "terse",
      out: folder,
      entryPoints: [...names.keys()],
      sortEntryPoints: false,
      compilerOptions: { strict: true, target: "esnext", module: "nodenext", types: [] },
      skipErrorChecking: true,
      readme: "none",
      sort: ["static-first", "alphabetical"],
      disableSources: true,
      excludeExternals: true,
      excludePrivate: true,
      groupOrder: ["Classes", "Functions", "Variables", "Constructors", "Properties", "*"],
      validation: { notExported: false },
      logLevel: "Warn",
    },
    [],
  );
  app.renderer.defineTheme("terse", TerseTheme);
  app.converter.on(Converter.EVENT_CREATE_DECLARATION, (context, reflection) => {
    if (reflection.name === "[dispose]") reflection.name = "[Symbol.dispose]";
    if (!reflection.kindOf(ReflectionKind.Module)) return;
    const file = context.getSymbolFromReflection(reflection)?.declarations?.[0]?.getSourceFile();
    reflection.name = names.get(file?.fileName ?? "") ?? reflection.name;
  });
  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, tidyInheritance);
  const project = await app.convert();
  if (project) await app.generateOutputs(project);
  if (!project || app.logger.hasErrors()) throw new Error("TypeDoc could not read the types");
}

const addressOf = (file: string) => file.replace(/\.md$/, ".html");

/** The links among these items, and among those below them. */
const linksOf = (items: NavigationItem[] = []) =>
  items.flatMap(({ title, path }) =>
    path ? { title, address: `reference/${addressOf(path)}` } : [],
  );

/** Generates the reference. A page's sidebar has the entry points, and the exports of its own. */
export async function readReference(): Promise<Book> {
  await writeMarkdown();
  copyFileSync(join(root, "web/manual/reference-index.md"), join(folder, "index.md"));
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  const entries: NavigationItem[] = JSON.parse(read("navigation.json"));

  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const pages = files
    .filter((file) => file.endsWith(".md"))
    .map((file) => {
      const entry = entries.findLast(({ title }) => file.startsWith(`${title}/`));
      const sidebar: Section[] = [
        { title: "Entry points", links: linksOf(entries) },
        ...(entry?.children ?? []).map(({ title, children }) => ({
          title,
          links: linksOf(children),
        })),
      ];
      const address = `reference/${addressOf(file)}`;
      const isSearched = posix.basename(file) !== "index.md";
      return { ...render(read(file), addressOf), address, sidebar, isSearched };
    });
  return { name: "Reference", pages, assets: new Map() };
}
