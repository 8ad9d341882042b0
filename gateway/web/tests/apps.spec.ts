import { answers, button, expect, inspect, test, untilAnswered } from "./harness";

test.use({ app: "support" });

test("another built-in app has its own opening and approvals, and no word of travel", async ({ page, demo }) => {
  const travel = /trip|travel|flight|hotel|booking/i;
  await demo.logIn(page, "admin", "admin");
  await expect(page.getByRole("heading", { name: "How can we help?" })).toBeVisible();
  await expect(page.locator("body")).not.toContainText(travel);
  await button(page, /^Returns/).click();
  await untilAnswered(page);
  await expect(answers(page).last()).toContainText("30 days");

  await page.getByRole("link", { name: "New conversation" }).click();
  await button(page, /^A refund/).click();
  const card = page.getByRole("region", { name: "Approval needed: Create refund" });
  await expect(card.locator(".sum")).toContainText("€49.90");
  await expect(page.locator("body")).not.toContainText(travel);
  await inspect(page, "support");
  await button(page, "Approve").click();
  await expect(page.locator("summary", { hasText: "Create refund" })).toContainText("Done");
});
