import js from "@eslint/js";

export default [
    js.configs.recommended,
    {
        rules: {
            "no-undef": "off", // tsc knows the browser's globals, and checks this
            "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
            "no-eval": "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            eqeqeq: "error",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
                    property,
                    message: "Names from a profile must stay text: use dom.js.",
                })),
            ],
        },
    },
];
