const modules = {
  heddle: require("heddle"),
  generate: require("heddle/generate"),
  media: require("heddle/media"),
  ort: require("heddle/ort"),
  nn: require("heddle/nn"),
};
require("./check.js")
  .check(modules, "public/model.onnx")
  .then((outcome) => console.log(JSON.stringify(outcome)));
