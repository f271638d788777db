import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    rules: {
      // The type checker knows the browser's globals.
      "no-undef": "off",
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "A report's text must stay text: use dom.js." })),
      ],
      eqeqeq: ["error", "smart"],
      "prefer-const": "error",
    },
  },
];
