// ./run passes this from the repository's root, which the paths are relative to.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["test/**"], languageOptions: { globals: globals.node } },
  {
    files: ["lib/**"],
    rules: {
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"]
        .map((property) => ({ property, message: "Users' text must stay text." }))],
    },
  },
];
