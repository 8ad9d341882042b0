// The rows of an answer that are neither its text nor its calls.
import { answers, expect, inspect, say, test, untilAnswered } from "./harness";

test("thinking is a row that opens, and outlives a reload", async ({ page, caravan, model }) => {
  model.play([{ thinking: "Six sevens are 42." }, "It is 42."]);
  await caravan.logIn(page, "ann");
  await say(page, "Multiply");
  await untilAnswered(page);
  await page.reload();
  await page.locator("summary", { hasText: "Thinking" }).click();
  await expect(page.locator(".thought")).toHaveText("Six sevens are 42.");
  await expect(answers(page)).toHaveText("It is 42.");
  await inspect(page, "thinking");
});

test("a summary is said, and the transcript stays whole", async ({ page, caravan, model }) => {
  let id: string | undefined;
  for (const topic of ["tea", "coffee", "cocoa"]) id = await caravan.run(`About ${topic}. `.repeat(400), id);
  model.play([{ status: 400, message: "prompt is too long" }], ["They spoke of drinks."], ["Water."]);
  await caravan.logIn(page, "admin", "admin", `/c/${id}`);
  await say(page, "And now?");
  await expect(page.getByText("Earlier messages were summarized")).toBeVisible();
  await expect(answers(page)).toHaveText(["Fine.", "Fine.", "Fine.", "Water."]);
  expect(model.lastPrompt()).toContain("They spoke of drinks.");
});

test("the answer that takes a budget past 80% says which", async ({ page, caravan, model }) => {
  const { tenant_id } = await caravan.api<{ tenant_id: string }>("GET", "/v1/me");
  await caravan.api("POST", "/v1/billing/budget", { tenant_id, user: "ann", daily_usd: "1" });
  // At $10 a million, each of these costs a little over 14 cents, and the sixth passes 80.
  model.outputTokens = 14_000;
  await caravan.logIn(page, "ann");
  const warning = page.getByText("With this answer you have used over 80% of your daily budget.");
  for (let number = 1; number <= 6; number++) {
    await expect(warning).toHaveCount(0);
    await say(page, `Question ${number}`);
    await untilAnswered(page, number);
  }
  await expect(warning).toBeVisible();
  await inspect(page, "budget-warning");
});
