// Writes the types of the gateway's API and of the itinerary artifact. Only `tsc` and ESLint need them.
import { readFile, writeFile } from "node:fs/promises";
import openapiTS, { astToString } from "openapi-typescript";

async function write(name, document) {
  await writeFile(
    `src/api/${name}.generated.d.ts`,
    astToString(await openapiTS(document, { defaultNonNullable: false })),
  );
}

await write("gateway", JSON.parse(await readFile("openapi.json", "utf8")));

const schema = await readFile("../../docs/itinerary.schema.json", "utf8");
const { $defs, ...Itinerary } = JSON.parse(schema.replaceAll("#/$defs/", "#/components/schemas/"));
const info = { title: "Itinerary", version: "1" };
await write("itinerary", { openapi: "3.1.0", info, components: { schemas: { ...$defs, Itinerary } } });
