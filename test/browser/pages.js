// The pages that the tests open. Each is made once.
import { pageOf, saved } from "./harness.js";
import { deepModel } from "./models.js";

const CONFIG = {
  model_type: "llama", dtype: "bfloat16", num_hidden_layers: 8, hidden_size: 4096,
  intermediate_size: 14336, num_attention_heads: 32, num_key_value_heads: 8, vocab_size: 32000,
};
export const config = (name = "config.json") => saved(name, CONFIG);

export const block = pageOf("block", () => ["graph", "samples/graphs/llama-sp.plan.json"]);
export const backward = pageOf("backward",
  () => ["graph", "samples/graphs/llama.json", "--mesh", "dp=2,tp=2", "--backward"]);
export const deep = pageOf("deep", () => ["graph", saved("deep.json", deepModel(1000))]);
export const varied = pageOf("varied", () => ["graph", saved("varied.json", deepModel(1000, { varied: true }))]);

export const MICRO_BATCHES = 4;
export const step = pageOf("step", () => ["graph", config(), "--why-memory", "--mesh", "pp=2,dp=2,tp=2",
  "--batch", "16", "--sequence", "4096", "--machine", "h100",
  "--plan", saved("step.plan.json", { train: { micro_batches: MICRO_BATCHES } })]);

export const JOB = ["--devices", "8", "--batch", "16", "--sequence", "8192", "--top", "3"];
export const search = pageOf("search", () => ["plan", config(), ...JOB]);
export const hopeless = pageOf("hopeless",
  () => ["plan", config(), "--devices", "1", "--batch", "1", "--sequence", "262144"], { status: 1 });
