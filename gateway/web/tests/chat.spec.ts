import { answers, button, call, composer, expect, inspect, listen, say, test, untilAnswered } from "./harness";

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==",
  "base64",
);

test("hostile Markdown runs no script and fetches nothing", async ({ page, caravan, model }) => {
  const fetched: unknown[] = [];
  const outside = await listen((request, response) => response.end(void fetched.push(request.url)));
  const script = "window.attacked = true";
  const attacks = [
    `<script>${script}</script>`,
    `<img src="${outside.url}/a" onerror="${script}"> <svg onload="${script}"></svg>`,
    `<iframe src="${outside.url}/b"></iframe><link rel="stylesheet" href="${outside.url}/c"><style>*{display:none}</style>`,
    `![a chart](${outside.url}/d?secret=1) ![by reference][e] ![own](/v1/me)\n\n[e]: ${outside.url}/e`,
    `[one](javascript:window.attacked=true) [two](JaVa&#x53;cript:alert(1)) [three](data:text/html,x) [four](/auth/login)`,
    `[safe](${outside.url}/page) and **bold**`,
  ];
  model.play([attacks.join("\n\n")], [`${">".repeat(5000)} deep`]);
  await caravan.logIn(page, "ann");
  await say(page, `<img src=x onerror="${script}">`);
  await untilAnswered(page);
  const answer = answers(page).first();
  await expect(answer).toContainText(`<script>${script}</script>`);
  await expect(answer.locator("script, img, iframe, link, style, [onload]")).toHaveCount(0);
  const links = await answer.locator("a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  expect(links).toEqual(["/d?secret=1", "/e", "/page"].map((path) => outside.url + path));
  await say(page, "Again");
  await untilAnswered(page, 2);
  await expect(answers(page).last()).toContainText("deep");
  expect(await page.evaluate("window.attacked")).toBeUndefined();

  // The policy holds even if markup does get into the page.
  const bare = await page.context().newPage();
  await bare.goto(caravan.url);
  const refused = await bare.evaluate(
    (url) =>
      new Promise<string[]>((resolve) => {
        const directives: string[] = [];
        addEventListener(
          "securitypolicyviolation",
          (event) => directives.push(event.effectiveDirective) === 2 && resolve(directives),
        );
        document.body.append(
          Object.assign(new Image(), { src: url }),
          Object.assign(document.createElement("script"), { text: "1" }),
        );
      }),
    outside.url,
  );
  expect(refused.sort()).toEqual(["img-src", "script-src-elem"]);
  expect(fetched).toEqual([]);
  outside.close();
});

test("calls and sub-agents are live rows that open", async ({ page, caravan, model, shop }) => {
  model.play(
    ["I will ask the scout.", { tool: "Agent", input: { subagent_type: "scout", prompt: "Find the best kettle" } }],
    [call("look", { product: "kettle", hold: true })],
    ["The steel one is best."],
    [
      "## The verdict\n\nBuy the **steel** one.\n\n| Kettle | Price |\n|---|--:|\n| Steel | $40 |\n| Glass | $55 |\n\n```sh\norder kettle --steel\n```",
    ],
  );
  await caravan.logIn(page, "ann");
  await say(page, "Which kettle?");
  const scout = page.locator("summary", { hasText: "Scout agent" });
  await expect(scout).toContainText("Running");
  await scout.click();
  const look = page.locator(".child summary", { hasText: "kettle" });
  await expect(look).toContainText("Running");
  shop.gate.open();
  await untilAnswered(page);
  await expect(scout).toContainText(/Done\d[\d.]* (ms|secs?)/);
  await look.click();
  await expect(page.locator(".child pre")).toHaveText([/"product": "kettle"/, "The shop has done it."]);
  await expect(page.getByRole("cell", { name: "Glass" })).toBeVisible();
  const { items } = await caravan.api<{ items: { cost_usd: string }[] }>("GET", "/v1/runs");
  const shown = /\$([\d.]+)/.exec(await page.locator(".cost").innerText())?.[1];
  expect(Number(shown)).toBe(Number(Number(items[0].cost_usd).toPrecision(3)));
  await inspect(page, "sub-agent");
});

test("a tool is named without the hash that a model needs", async ({ page, caravan, model }) => {
  model.play([call("git_branch_f3f6d865"), call("report_20270104")]);
  await caravan.logIn(page, "ann");
  await say(page, "Where am I?");
  await expect(page.locator("summary .name")).toHaveText(["Git branch", "Report 20270104"]);
});

test("slash commands complete by keyboard, and the agent can be chosen", async ({ page, caravan, model }) => {
  await caravan.logIn(page, "ann");
  await composer(page).fill("/comp");
  await expect(page.getByRole("listbox").getByRole("option")).toHaveText([/compare/, /compose/]);
  await inspect(page, "commands");
  for (const key of ["ArrowDown", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("tea coffee\n");
  await untilAnswered(page);
  expect(model.lastPrompt()).toContain("Weigh up tea coffee.");
  await expect(page.locator(".asked p")).toHaveText("/compare tea coffee");

  await page.getByLabel("Agent").selectOption("scout");
  await say(page, "And now?");
  await untilAnswered(page, 2);
  expect(model.lastPrompt()).toContain("You are a scout.");
});

test("files go with a message, and a bad one is refused with nothing lost", async ({ page, caravan, model }) => {
  const attach = (name: string, buffer: Buffer) =>
    page.locator("[type=file]").setInputFiles({ name, mimeType: "", buffer });
  await caravan.logIn(page, "ann");
  await attach("notes.txt", Buffer.from("Window seat, please"));
  await attach("фото.png", PIXEL);
  await attach("program.bin", Buffer.from([0, 159, 146, 150]));
  await say(page, "Read these");
  await expect(page.getByRole("alert")).toContainText("program.bin");
  await expect(composer(page)).toHaveValue("Read these");
  await inspect(page, "attachments");
  await button(page, "Remove program.bin").click();
  await button(page, "Send").click();
  await untilAnswered(page);
  expect(model.lastPrompt()).toContain("Window seat, please");
  expect(model.lastPrompt()).toContain(PIXEL.toString("base64"));
  await expect(page.getByRole("img", { name: "фото.png" })).toHaveJSProperty("naturalWidth", 1);

  model.play(["Read again."]);
  await button(page, "Regenerate").click();
  await expect(answers(page)).toHaveText("Read again.");
  expect(model.lastPrompt()).toContain("Window seat, please");
  expect(model.lastPrompt()).toContain(PIXEL.toString("base64"));
});

test("edit and regenerate branch off, and leave the original", async ({ page, caravan, model }) => {
  model.play(["Hello."], ["Tea."], ["Green tea."], ["Coffee."]);
  await caravan.logIn(page, "ann");
  await say(page, "Hi");
  await untilAnswered(page);
  await say(page, "Name a drink");
  await untilAnswered(page, 2);
  const original = page.url();

  await button(page, "Regenerate").last().click();
  await expect(answers(page)).toHaveText(["Hello.", "Green tea."]);
  await button(page, "Edit the message").last().click();
  await expect(composer(page)).toHaveValue("Name a drink");
  await say(page, "Name a strong drink");
  await expect(answers(page)).toHaveText(["Hello.", "Coffee."]);
  await expect(page.locator(".asked p")).toHaveText(["Hi", "Name a strong drink"]);
  expect(model.lastPrompt()).not.toContain("Name a drink");
  await page.goto(original);
  await expect(answers(page)).toHaveText(["Hello.", "Tea."]);
});

test("conversations are found, renamed and deleted", async ({ page, caravan, model }) => {
  model.play(["Try the sardines."]);
  const id = await caravan.run("What to eat in Lisbon");
  await caravan.run("What to see in Rome");
  await caravan.logIn(page, "admin", "admin", `/c/${id}`);
  const listed = page.locator(".conversations a");
  await expect(listed).toHaveText(["What to see in Rome", "What to eat in Lisbon"]);
  await page.getByRole("searchbox").fill("sardines");
  await expect(listed).toHaveText(["What to eat in Lisbon"]);
  await page.getByRole("searchbox").clear();

  await button(page, "Options for What to eat in Lisbon").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Title").fill("Dinner");
  await page.keyboard.press("Enter");
  await expect(page).toHaveTitle("Dinner · Caravan");

  await button(page, "Options for Dinner").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button(page, "Delete").click();
  await expect(listed).toHaveText(["What to see in Rome"]);
  await page.goto(`${caravan.url}/c/${id}`);
  await expect(page.getByText("This conversation was deleted")).toBeVisible();
});

test("a search says that it is still indexing, and asks again until it is not", async ({ page, caravan }) => {
  await caravan.run("What to eat in Lisbon");
  await caravan.logIn(page, "admin", "admin");
  // The server answers so only for a history that takes over a second to index.
  await page.route(/q=lisbon/, (route) => route.fulfill({ json: { items: [], next_page_token: "", indexing: true } }));
  await page.getByRole("searchbox").fill("lisbon");
  const status = page.locator(".conversations [role=status]");
  await expect(status).toHaveText("Still searching older conversations");
  await page.unrouteAll();
  await expect(page.locator(".conversations a")).toHaveText("What to eat in Lisbon");
  await expect(status).toHaveCount(0);
});

test("an artifact of another app, or a malformed one, gets the generic view", async ({ page, caravan, model }) => {
  const events = [{ title: "Delivery", start: "2027-05-10T09:30:00+01:00", location: "Lisbon" }];
  const order = {
    title: "Order 1042",
    summary: "One steel kettle.",
    events,
    paid: true,
    lines: [{ product: "Kettle", price: "$40" }],
  };
  model.play(
    [call("look", { artifact: { kind: "order", data: order } })],
    ["Here."],
    [call("look", { artifact: { kind: "itinerary", data: { title: "No trip", days: 3 } } })],
  );
  await caravan.logIn(page, "ann");
  await say(page, "Show my order");
  const canvas = page.getByRole("region", { name: "Canvas" });
  await expect(canvas).toContainText(/Order 1042One steel kettle.ScheduleDelivery · Lisbon10 May 09:30PaidYes/);
  await inspect(page, "generic-artifact");
  await say(page, "And a trip");
  await expect(canvas).toContainText("No tripDays3");
});
