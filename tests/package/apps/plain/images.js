// Gives fromImage each kind of source that only a browser has.

/** Gives, by the name of each source, its size and pixels, or the code of the error. */
export async function readImages({ fromImage, toImageData }) {
  const outcome = {};
  async function read(name, source) {
    try {
      const { shape, data } = await fromImage(source, { dtype: "uint8", layout: "nhwc" });
      outcome[name] = { height: shape[1], width: shape[2], data: [...data] };
    } catch ({ code }) {
      outcome[name] = code;
    }
  }
  const fileOf = async (name) => (await fetch(`/images/${encodeURI(name)}`)).blob();
  for (const name of await (await fetch("/images.json")).json())
    await read(name, await fileOf(name));

  const file = await fileOf("PNG in grey");
  const pixels = toImageData(await fromImage(file));
  const canvas = Object.assign(document.createElement("canvas"), { width: 9, height: 7 });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const bitmap = await createImageBitmap(file);
  await read("an ImageData", pixels);
  await read("a canvas", canvas);
  await read("an ImageBitmap", bitmap);
  await read("the same ImageBitmap again", bitmap);
  await read("a loading <img>", Object.assign(new Image(), { src: URL.createObjectURL(file) }));

  await read("a text file", new Blob(["no image"]));
  await read("a broken <img>", Object.assign(new Image(), { src: "/absent.png" }));
  await read("an empty <video>", document.createElement("video"));
  await read("a <div>", document.createElement("div"));
  return outcome;
}
