import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

export default [
  { ignores: ["target/", "assets/dist/", "tests/tools/conda/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-shadow": "error" } },
  {
    files: ["assets/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "A node's text must never be parsed as markup." })),
      ],
    },
  },
  {
    files: ["templates/workflows/*.js"],
    languageOptions: {
      sourceType: "script",
      globals: { agent: "readonly", log: "readonly", plan: "readonly" },
    },
  },
  {
    files: ["tests/**/*.{js,cjs}", "benches/*.mjs"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
