/** Highlighted source, from an `?excerpt` import. */
export type Excerpt = typeof import("*?excerpt").default;

/** A block of code. */
export function Code({ excerpt }: { excerpt: Excerpt }) {
  return (
    <pre class="code">
      <code>
        {excerpt.map(({ content, color }, index) => (
          <span key={index} style={{ color }}>
            {content}
          </span>
        ))}
      </code>
    </pre>
  );
}
