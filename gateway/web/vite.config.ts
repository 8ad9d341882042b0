import react from "@vitejs/plugin-react";
import { writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import { brotliCompress, constants, gzip } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

const caravan = process.env.CARAVAN_URL ?? "http://127.0.0.1:8080";

/** Writes a `.br` and a `.gz` beside each text asset, so that the gateway compresses nothing. */
const precompress: Plugin = {
  name: "precompress",
  async writeBundle({ dir = "" }, bundle) {
    const texts = Object.values(bundle).filter((file) => /^assets\/.*\.(m?js|css|json|svg)$/.test(file.fileName));
    const writes = texts.map(async (file) => {
      const content = file.type === "chunk" ? file.code : file.source;
      // The best quality is slow, so it is kept for files of the size that a first load has.
      const params = { [constants.BROTLI_PARAM_QUALITY]: content.length < 500_000 ? 11 : 8 };
      await writeFile(`${dir}/${file.fileName}.br`, await promisify(brotliCompress)(content, { params }));
      await writeFile(`${dir}/${file.fileName}.gz`, await promisify(gzip)(content, { level: 9 }));
    });
    await Promise.all(writes);
  },
};

export default defineConfig({
  plugins: [react(), precompress],
  build: {
    // These have `light-dark()`, which would otherwise be rewritten.
    cssTarget: ["chrome123", "firefox135", "safari18.4"],
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1200,
    emptyOutDir: true,
    reportCompressedSize: false,
    // What every screen needs is one file, and not a dozen.
    rolldownOptions: { output: { codeSplitting: { groups: [{ name: "app", tags: ["$initial"] }] } } },
  },
  server: {
    proxy: {
      "/v1": caravan,
      "/auth": {
        target: caravan,
        bypass: (request) => (request.method === "GET" && request.url === "/auth/link" ? "/" : undefined),
      },
    },
  },
});
