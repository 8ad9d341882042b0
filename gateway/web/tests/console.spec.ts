import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { button, call, expect, inspect, listen, say, test, untilAnswered } from "./harness";

test("the console shows what was spent, by whom and on what", async ({ page, visitor: ann, caravan, model }) => {
  await caravan.run("Hello");
  model.play([call("look", { product: "kettle" }), call("pay", { order: "1042" })], ["Paid."]);
  await caravan.logIn(ann, "ann");
  await say(ann, "Buy a kettle");
  await button(ann, "Approve").click();
  await untilAnswered(ann);

  const open = (tab: string) => page.getByRole("link", { name: tab, exact: true }).click();
  const row = (name: string | RegExp) => page.getByRole("row", { name });
  await caravan.logIn(page, "sam", "staff", "/console");
  // Each of the three turns read 1,000 tokens at $2 a million and 3,000 at $0.10, and wrote 100 at $10.
  await expect(page.locator(".figures dd")).toHaveText(["$0.0099", "$0.0171", "75%", "3"]);
  await expect(row(/^ann/)).toContainText("$0.0066");
  await expect(page.locator(".recharts-bar-rectangle path")).toHaveCount(2);
  await inspect(page, "spend");
  await page.getByLabel("Group by").selectOption({ label: "By agent" });
  await expect(row(/^clerk/)).toContainText("$0.0099");
  await page.getByLabel("Group by").selectOption({ label: "By model" });
  await expect(row(/sonnet/)).toContainText("$0.0099");
  await expect(page.getByRole("link", { name: "Keys" })).toHaveCount(0);

  await open("Statements");
  await expect(row(/^ann/)).toContainText("$0.0066");
  await inspect(page, "statements");
  const [download] = await Promise.all([page.waitForEvent("download"), open("CSV")]);
  expect(await readFile(await download.path(), "utf8")).toMatch(/ann.*0\.0066/);

  await open("Audit log");
  await expect(row(/Pay/)).toContainText("Approved annDone");
  await inspect(page, "audit");

  await open("MCP servers");
  await expect(page.getByRole("article").filter({ hasText: "shop" })).toContainText(/3 tools.*Ready/);
  await expect(page.getByRole("article").filter({ hasText: "broken" })).toContainText("Down");
  await inspect(page, "servers");

  await open("Runs");
  await expect(row(/ann/)).toContainText("Completed");
  await inspect(page, "runs");
  await row(/ann/).getByRole("link").click();
  await expect(row(/sonnet/)).toHaveText([/4,000100\$0.0033/, /4,000100\$0.0033/]);
  await expect(row(/Look/)).toContainText(/\d ms/);
  await inspect(page, "timeline");
});

test("an admin sets a budget, which stops a run until it is raised", async ({ page, visitor: ann, caravan }) => {
  await caravan.logIn(ann, "ann");
  await say(ann, "Hello");
  await untilAnswered(ann);
  await caravan.logIn(page, "admin", "admin", "/console/budgets");
  const account = page.getByRole("row", { name: /^ann/ });
  async function limit(dollars: string) {
    await account.getByRole("button", { name: "Limits" }).click();
    await page.getByLabel("Dollars a day").fill(dollars);
    await button(page, "Save").click();
    await expect(page.getByRole("dialog")).toHaveCount(0);
  }
  await limit("0.0034");
  await expect(account).toContainText("$0.0033 / $0.0034");
  await account.getByRole("button", { name: "Add credit" }).click();
  await page.getByLabel("Dollars").fill("25");
  await page.keyboard.press("Enter");
  await expect(account).toContainText("/ $25.00");
  await inspect(page, "budgets");

  await say(ann, "More");
  await expect(ann.getByText("The budget is used up")).toBeVisible();
  await limit("");
  await button(ann, "Continue").click();
  await expect(ann.getByText("Fine.")).toHaveCount(2);
});

test("an admin makes a key, sees it once, and revokes it", async ({ page, request, caravan }) => {
  await caravan.logIn(page, "admin", "admin", "/console/keys");
  await button(page, "New key").click();
  await page.getByLabel("User", { exact: true }).fill("robot");
  await page.getByLabel("Label").fill("Nightly report");
  await inspect(page, "new-key");
  await button(page, "Create").click();
  const key = await page.getByRole("textbox", { name: "Key" }).inputValue();
  const status = async () =>
    (await request.get(`${caravan.url}/v1/me`, { headers: { authorization: `Bearer ${key}` } })).status();
  expect(await status()).toBe(200);
  await button(page, "Done").click();
  await inspect(page, "keys");
  await page.getByRole("row", { name: /robot/ }).getByRole("button").click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByRole("row", { name: /robot/ })).toContainText("Revoked");
  await expect.poll(status).toBe(401);
});

test("a traced run's timeline gives the id that its spans were exported under", async ({ page, caravan }) => {
  let exported = "";
  const collector = await listen(async (request, response) => {
    const spans = await buffer(request);
    exported += spans.toString("hex");
    response.end();
  });
  await caravan.restart(() =>
    Object.assign(caravan.env, {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf",
      OTEL_BSP_SCHEDULE_DELAY: "100",
    }),
  );
  await caravan.logIn(page, "admin", "admin", `/c/${await caravan.run("Hello")}`);
  await page.getByRole("link", { name: "Run timeline" }).click();
  const id = await page.getByText(/^[0-9a-f]{32}$/).innerText();
  await expect.poll(() => exported).toContain(id);
  collector.close();
});
