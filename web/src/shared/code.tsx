/** Highlighted source, from an `?excerpt` import. */
export type Excerpt = typeof import("*?excerpt").default;

/** A block of code. A line that is too long for the screen wraps, further in than it began. */
export function Code({ excerpt }: { excerpt: Excerpt }) {
  return (
    <pre class="code">
      <code>
        {excerpt.map((line, row) => (
          <span key={row} style={{ "--indent": line[0]?.content.search(/\S|$/) ?? 0 }}>
            {line.map(({ content, color }, index) => (
              <span key={index} style={{ color }}>
                {content}
              </span>
            ))}
            {"\n"}
          </span>
        ))}
      </code>
    </pre>
  );
}
