// The WebGPU adapter that the engines get, in Node or in a page.

/** @typedef {{ name: string, isSoftware: boolean }} Adapter */

export const requestAdapter = () =>
  navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });

/** @returns {Promise<Adapter | undefined>} nothing, if WebGPU has no adapter */
export async function describeAdapter() {
  const adapter = await requestAdapter();
  if (!adapter) return undefined;
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(", ");
  return { name, isSoftware: isFallbackAdapter };
}

/**
 * The paragraph that opens a report.
 * @param {Adapter} adapter
 */
export function introduceAdapter({ name, isSoftware }) {
  const caveat = isSoftware ? " It is software, so its times say nothing about a GPU." : "";
  return `The adapter is ${name}.${caveat}\n`;
}
