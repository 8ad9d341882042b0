import { answers, button, call, expect, inspect, say, test, untilAnswered } from "./harness";

const PAYMENT = { summary: "Pay for one steel kettle", amount: "1040.50", currency: "EUR", card: "ending 4242" };

test("a declined call is not made, and the model is told why", async ({ page, caravan, model, shop }) => {
  model.play([call("pay", PAYMENT)]);
  await caravan.logIn(page, "ann");
  await say(page, "Buy it");
  const card = page.getByRole("region", { name: "Approval needed: Pay" });
  await expect(card).toContainText("Pay for one steel kettleAmount€1,040.50Cardending 4242");
  await button(page, "Decline").click();
  await page.getByLabel("Reason").fill("Too dear");
  await page.keyboard.press("Enter");
  await untilAnswered(page);
  await expect(page.locator("summary")).toContainText("Declined");
  expect(model.lastPrompt()).toContain("Too dear");
  expect(shop.calls).toEqual([]);
});

test("a new message warns before it cancels a waiting approval", async ({ page, caravan, model, shop }) => {
  model.play([call("pay", { total: { amount: "12", currency: "EUR" } })]);
  await caravan.logIn(page, "ann");
  await say(page, "Buy it");
  await expect(page.locator(".sum")).toHaveText("Amount€12.00");
  await say(page, "Wait");
  await expect(page.getByRole("dialog")).toContainText("A new message cancels it");
  await inspect(page, "warning");
  await button(page, "Keep it waiting").click();
  await expect(button(page, "Approve")).toBeVisible();
  await button(page, "Send").click();
  await button(page, "Send anyway").click();
  await untilAnswered(page, 2);
  await expect(button(page, "Approve")).toHaveCount(0);
  expect(shop.calls).toEqual([]);
});

test("staff decide a reserved call from their inbox", async ({ page, visitor: staff, caravan, model, shop }) => {
  model.play(
    [call("refund", { summary: "Refund order 1042", refund_amount: "40.00", currency: "USD" })],
    ["Refunded."],
  );
  await caravan.logIn(page, "ann");
  await say(page, "I want my money back");
  await expect(page.getByText("Waiting for a member of staff")).toBeVisible();
  await expect(button(page, "Approve")).toHaveCount(0);

  await caravan.logIn(staff, "sam", "staff");
  await staff.getByRole("link", { name: "Approvals 1" }).click();
  await expect(staff.getByRole("article")).toContainText(/ann.*Refund order 1042/);
  await inspect(staff, "inbox");
  await button(staff, "Approve").click();
  await expect(staff.getByText("Nothing is waiting")).toBeVisible();
  await expect(answers(page)).toHaveText("Refunded.");
  expect(shop.calls).toHaveLength(1);
});

test("an unknown outcome asks for a check, and staff record what happened", async ({ page, caravan, model }) => {
  model.play([call("pay", { ...PAYMENT, crash: true })], ["I could not confirm the payment."]);
  await caravan.logIn(page, "sam", "staff");
  await say(page, "Buy it");
  await button(page, "Approve").click();
  await expect(page.locator("summary")).toContainText("Needs a check");
  await expect(button(page, "Ask the agent to check")).toBeVisible();
  await inspect(page, "unknown");

  await page.goto(`${caravan.url}/console/audit`);
  await button(page, "Record the outcome").click();
  await page.getByLabel("It took effect").check();
  await inspect(page, "resolve");
  await button(page, "Save").click();
  await expect(page.getByRole("row", { name: /Approved sam/ })).toContainText("Done");
});

test("a server's question is a form", async ({ page, caravan, model, shop }) => {
  const properties = {
    name: { type: "string", title: "Name on the parcel" },
    count: { type: "integer", minimum: 1, default: 2 },
    colour: {
      type: "string",
      oneOf: [
        { const: "r", title: "Red" },
        { const: "b", title: "Blue" },
      ],
    },
    extras: { type: "array", items: { type: "string", enum: ["Card", "Ribbon"] } },
    gift: { type: "boolean", title: "It is a gift" },
    note: { type: "string", description: "For the courier" },
  };
  const elicit = {
    mode: "form",
    message: "How should we send it?",
    requestedSchema: { type: "object", properties, required: ["name"] },
  };
  model.play([call("look", { elicit })]);
  await caravan.logIn(page, "ann");
  await say(page, "Send it");
  await button(page, "Submit").click();
  await expect(page.getByLabel("Name on the parcel")).toBeFocused();
  await page.keyboard.type("Ann");
  await page.getByLabel("Colour").selectOption("Blue");
  await page.getByLabel("Ribbon").check();
  await inspect(page, "form");
  await button(page, "Submit").click();
  await untilAnswered(page);
  const content = { name: "Ann", count: 2, colour: "b", extras: ["Ribbon"], gift: false };
  expect(shop.calls.at(-1)?.inputResponses?.asked).toEqual({ action: "accept", content });
});

test("what is approved is shown exactly, however long its numbers", async ({ page, caravan, model, shop }) => {
  const input =
    '{"amount":"100.5","currency":"JPY","order":9007199254740993,"lines":[{"sku":18446744073709551615}],' +
    '"payee":"an\\u200bn","tags":[]}';
  model.play([call("pay", input)]);
  await caravan.logIn(page, "ann");
  await say(page, "Buy it");
  const card = page.getByRole("region", { name: "Approval needed: Pay" });
  await expect(card).toContainText("¥100.5Order9007199254740993LinesSku18446744073709551615Payeean\\u{200b}nTags[]");
  await page.locator("summary").click();
  const listed = page.locator(".step pre").first();
  await expect(listed).toContainText('"order": 9007199254740993');
  await button(page, "Approve").click();
  await untilAnswered(page);
  expect(shop.lastCallText).toContain('"order":9007199254740993');

  await caravan.logIn(page, "sam", "staff", "/console/audit");
  await button(page, "Details").click();
  await expect(page.getByRole("dialog")).toContainText("Order9007199254740993");
  await inspect(page, "audit-details");
});

test("a form sends a long number as it is typed, or refuses it", async ({ page, caravan, model, shop }) => {
  const requestedSchema = { type: "object", properties: { account: { type: "number" } } };
  model.play([call("look", { elicit: { mode: "form", message: "Which account?", requestedSchema } })]);
  await caravan.logIn(page, "ann");
  await say(page, "Send it");
  const field = page.getByRole("spinbutton", { name: "Account" });
  for (const tooLong of ["18446744073709551616", "0.12345678901234567891"]) {
    await field.fill(tooLong);
    await expect(field).toHaveJSProperty("validationMessage", "This number has too many digits to be sent exactly.");
  }
  await field.fill("9007199254740993");
  await button(page, "Submit").click();
  await untilAnswered(page);
  expect(shop.lastCallText).toContain('"account":9007199254740993');
});
