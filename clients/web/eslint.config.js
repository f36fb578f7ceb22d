// typescript-eslint needs the API of TypeScript 6, which package.json installs as "typescript". tsc is 7.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["build", "dist"] },
  js.configs.recommended,
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  { rules: { "no-undef": "off" } }, // tsc checks names, in JavaScript too
);
