// What C++ calls in JavaScript, and replacements for parts of Emscripten's library.

addToLibrary({
  // For string_binding.h. The copy is there because a decoder refuses shared memory.
  $heddleDecoder: "=new TextDecoder('utf-8', { ignoreBOM: true })",
  heddleDecode__sig: "ppp",
  heddleDecode__deps: ["$Emval", "$heddleDecoder"],
  heddleDecode: (text, length) =>
    Emval.toHandle(heddleDecoder.decode(HEAPU8.slice(text, text + length))),

  heddleEncodedLength__sig: "pp",
  heddleEncodedLength__deps: ["$Emval", "$lengthBytesUTF8"],
  heddleEncodedLength: (string) => lengthBytesUTF8(Emval.toValue(string)),

  heddleEncode__sig: "vppp",
  heddleEncode__deps: ["$Emval", "$stringToUTF8"],
  heddleEncode: (string, text, length) => stringToUTF8(Emval.toValue(string), text, length + 1),

  // The original fails on a shared heap.
  $initRandomFill: () => (view) => view.set(crypto.getRandomValues(new Uint8Array(view.length))),

  // The original looks its function up in the table at every call, which is a sixth of a small run.
  $getDynCaller__deps: ["$wasmTable"],
  $getDynCaller: (signature, index) => {
    const call = wasmTable.get(index);
    // A pointer above 2 GiB comes back negative.
    return signature[0] === "p" ? (...args) => call(...args) >>> 0 : call;
  },
});
