import type { Page } from "@playwright/test";
import { readFile } from "node:fs/promises";
import { button, expect, inspect, say, test, untilAnswered, untilMapped } from "./harness";

async function share(page: Page) {
  await button(page, "Share").click();
  await button(page, "Create a link").click();
  return page.getByRole("textbox", { name: "Link" }).inputValue();
}

test("a shared trip opens while signed out, until it is revoked", async ({ page, visitor, demo }) => {
  await demo.logIn(page, "ann");
  await button(page, /^A grand tour/).click();
  await untilAnswered(page);
  const url = await share(page);
  await inspect(page, "share-dialog");

  await visitor.goto(url);
  expect(await visitor.context().cookies()).toEqual([]);
  await expect(visitor.locator("meta[property='og:title']")).toHaveAttribute("content", /Japan/);
  await expect(visitor.locator("meta[property='og:description']")).toHaveAttribute("content", /Tokyo/);
  await expect(visitor.locator("meta[property='og:url']")).toHaveAttribute("content", url);
  await expect(visitor.getByRole("heading", { name: "Day by day" })).toBeVisible();
  await untilMapped(visitor);
  await inspect(visitor, "share");
  const [download] = await Promise.all([
    visitor.waitForEvent("download"),
    visitor.getByRole("link", { name: "Add to calendar" }).click(),
  ]);
  expect(download.suggestedFilename()).toMatch(/\.ics$/);
  expect(await readFile(await download.path(), "utf8")).toMatch(/^BEGIN:VCALENDAR[^]*Kyoto/);

  await visitor.emulateMedia({ media: "print", colorScheme: "dark" });
  await expect(visitor.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
  await expect(button(visitor, "Print")).toBeHidden();
  await visitor.emulateMedia({ media: "screen" });

  await button(page, "Revoke").click();
  await expect(page.getByRole("textbox", { name: "Link" })).toHaveCount(0);
  expect((await visitor.reload())?.status()).toBe(404);
  await expect(visitor.getByRole("heading", { name: "This link does not work" })).toBeVisible();
});

test("a shared conversation's hostile title and text stay text", async ({ page, visitor, caravan, model }) => {
  const title = '"></title><script>window.attacked = true</script>';
  model.play(["**Bold**, and ![an image](http://127.0.0.1:9/leak)"]);
  await caravan.logIn(page, "ann");
  await say(page, title);
  await untilAnswered(page);
  await visitor.goto(await share(page));
  await expect(visitor.locator("meta[property='og:title']")).toHaveAttribute("content", title);
  await expect(visitor.getByRole("heading", { level: 1 })).toHaveText(title);
  await expect(visitor.locator(".markdown strong")).toHaveText("Bold");
  await expect(visitor.locator("main img")).toHaveCount(0);
  expect(await visitor.evaluate("window.attacked")).toBeUndefined();
  await inspect(visitor, "share-messages");
});
