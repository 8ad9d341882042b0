import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "test-results", "src/api/*.generated.d.ts"] },
  js.configs.recommended,
  typescript.configs.strict,
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeCheckedOnly, hooks.configs.flat.recommended],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: "[name=/^(dangerouslySetInnerHTML|innerHTML|setHTML)$/]", message: "Text must stay text." },
      ],
    },
  },
);
