// Lets a test see that a worker of the pool computes tiles, with no help from the package.

/**
 * Runs in a worker before the package's script, and calls `onTile` when the worker computes a tile.
 *
 * A worker reaches a tile through its own function table, as a function of four integers with no
 * result (`TileFunction` in src/cpu/threads/tiles.h). Outside tiles it calls no such function, so this wraps
 * all of them. Tests send this function to the worker as text, so it must use nothing outside itself.
 */
export function watchTiles(onTile) {
  const { Instance, LinkError, Module, Table } = WebAssembly;
  // (module (func (export "f") (import "m" "f") (param i32 i32 i32 i32)))
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const types = [1, 8, 1, 0x60, 4, 0x7f, 0x7f, 0x7f, 0x7f, 0];
  const imports = [2, 7, 1, 1, 0x6d, 1, 0x66, 0, 0];
  const exports = [7, 5, 1, 1, 0x66, 0, 0];
  const adapter = new Module(new Uint8Array([...header, ...types, ...imports, ...exports]));
  /** Makes a function fit for the table. A WebAssembly function of another type is a LinkError. */
  const adapt = (f) => new Instance(adapter, { m: { f } }).exports.f;

  function watch(table, index) {
    try {
      const compute = adapt(table.get(index));
      const watched = (body, first, last, scratch) => {
        onTile();
        compute(body, first, last, scratch);
      };
      table.set(index, adapt(watched));
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
    }
  }

  WebAssembly.Instance = class extends Instance {
    constructor(...args) {
      super(...args);
      const table = Object.values(this.exports).find((item) => item instanceof Table);
      for (let i = 0; i < table.length; i++) if (table.get(i)?.length === 4) watch(table, i);
    }
  };
}
