import type { Page } from "@playwright/test";
import { readFile, writeFile } from "node:fs/promises";
import { button, call, expect, inspect, listen, say, test, untilAnswered, withOAuth } from "./harness";

async function openAccount(page: Page) {
  await button(page, /^ann/).click();
  await page.getByRole("menuitem", { name: "Account and data" }).click();
}

test("an account is connected by OAuth, used, and disconnected", async ({ page, caravan, folder, model, shop }) => {
  const site = await listen(withOAuth(shop.answer));
  const mcpServers = { shop: { type: "http", url: `${site.url}/mcp`, oauth: { clientId: "caravan" } } };
  await caravan.restart(() => writeFile(`${folder}/project/.mcp.json`, JSON.stringify({ mcpServers })));
  model.play([call("connect_account")], ["Connected."], [call("look")]);
  await caravan.logIn(page, "ann");
  await say(page, "Show my orders");
  const link = page.getByRole("link", { name: "Connect your account" });
  await expect(link).toBeVisible();
  await inspect(page, "connect");
  const [tab] = await Promise.all([page.waitForEvent("popup"), link.click()]);
  await tab.getByRole("link", { name: "Allow" }).click();
  await expect(tab.getByText("is connected")).toBeVisible();
  await tab.close();
  await button(page, "I have connected it").click();
  await untilAnswered(page);
  await say(page, "Go on");
  await expect(page.locator("summary", { hasText: "Look" })).toContainText("Done");
  expect(shop.calls).toHaveLength(1);

  await openAccount(page);
  await button(page, "Disconnect").click();
  await page.getByRole("link", { name: "Connect", exact: true }).click();
  await page.getByRole("link", { name: "Deny" }).click();
  await expect(page.getByText("Access was not granted")).toBeVisible();
  await page.getByRole("link", { name: "Connect", exact: true }).click();
  await page.getByRole("link", { name: "Allow" }).click();
  await expect(button(page, "Disconnect")).toBeVisible();
  await inspect(page, "account-connected");
  site.close();
});

test("one's data is exported, and then erased with its shares", async ({ page, caravan }) => {
  await caravan.run("Somebody else's question");
  await caravan.logIn(page, "ann/б");
  await say(page, "My private question");
  await untilAnswered(page);
  await button(page, "Share").click();
  await button(page, "Create a link").click();
  const link = page.getByRole("textbox", { name: "Link" });
  const url = await link.inputValue();
  await button(page, "Done").click();

  await openAccount(page);
  await expect(link).toHaveValue(url);
  await inspect(page, "account");
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download" }).click(),
  ]);
  const exported = await readFile(await file.path(), "utf8");
  expect(exported).toMatch(/My private question[^]*{"records":\d+}\n$/);
  expect(exported).not.toContain("Somebody else");

  await button(page, "Erase…").click();
  await button(page, "Erase everything").click();
  await expect(page.getByRole("checkbox")).toBeFocused();
  await page.getByRole("checkbox").check();
  await inspect(page, "erase");
  await button(page, "Erase everything").click();
  await expect(page.getByText("Your data has been erased.")).toBeVisible();
  await expect(page.getByText("My private question")).toHaveCount(0);
  expect((await page.request.get(url)).status()).toBe(404);
  expect((await caravan.api<{ items: object[] }>("GET", "/v1/conversations")).items).toHaveLength(1);
});
