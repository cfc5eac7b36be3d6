// Answers inputs.json from model.onnx, and prints the outputs. Both files are in the working folder.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const session = await ort.InferenceSession.create("model.onnx");
const inputs = {};
for (const [name, column] of Object.entries(JSON.parse(readFileSync("inputs.json", "utf8")))) {
  inputs[name] =
    typeof column[0] === "string"
      ? new ort.Tensor("string", column)
      : new ort.Tensor("float64", Float64Array.from(column, (x) => x ?? NaN));
}
const outputs = await session.run(inputs);
const lists = session.outputNames.map((name) => [outputs[name].dims, [...outputs[name].data]]);
console.log(JSON.stringify(lists, (_, x) => (typeof x === "bigint" ? Number(x) : x)));
