import { button, expect, inspect, listen, onPhone, say, test, untilAnswered, untilMapped } from "./harness";

test("a trip is planned on the canvas, changed, and booked once approved", async ({ page, demo }) => {
  await demo.logIn(page, "ann");
  await button(page, /^A city break/).click();
  await untilAnswered(page);
  const canvas = page.getByRole("region", { name: "Canvas" });
  await expect(canvas.getByRole("heading", { level: 2, name: /Lisbon/ })).toBeVisible();
  await expect(canvas.locator(".day")).toHaveCount(5);
  await expect(canvas.locator(".day .weather").first()).toContainText(/\d°C.*(Typical|Forecast)/);
  await expect(canvas.locator(".offer")).toHaveText([/(just now|ago).*Quote.*London.*Lisbon/, /Quote.*4 nights/]);
  await expect(canvas.getByText(/^Estimate: /)).toBeVisible();
  await expect(canvas.getByText("There is a bed for every night")).toContainText("passed");
  await expect(canvas.locator(".recharts-sector").first()).toBeAttached();
  await untilMapped(page);
  await expect(canvas.locator(".pin.town")).toHaveText(["London", "Lisbon"]);
  await inspect(page, "plan");

  await say(page, "Move it a week later");
  await untilAnswered(page, 2);
  await expect(canvas.locator(".facts")).toContainText(/17\s?–\s?21 May/);
  await canvas.getByLabel("Version").selectOption({ index: 0 });
  await expect(canvas.locator(".facts")).toContainText(/10\s?–\s?14 May/);
  const calendar = await canvas.getByRole("link", { name: "Add to calendar" }).getAttribute("href");
  expect(await (await page.request.get(demo.url + calendar)).text()).toMatch(/DTSTART[^:]*:20\d\d0510/);
  await button(page, "Show the newest").click();

  await say(page, "Book it");
  const card = page.getByRole("region", { name: "Approval needed: Book flight" });
  await expect(card).toContainText(/London.*Lisbon/);
  await expect(card.locator(".sum strong")).toHaveText(
    await canvas.locator(".offer .price strong").first().innerText(),
  );
  await untilMapped(page);
  await inspect(page, "approval");
  // On a phone the canvas covers the card, and so points to it.
  await page.setViewportSize(onPhone[0]);
  await button(page, "Show it").click();
  await inspect(page, "approval-card", onPhone);
  await page.reload();
  await button(page, "Approve").click();
  await expect(page.locator("summary", { hasText: "Book flight" })).toContainText("Done");
  const { items } = await demo.api<{ items: object[] }>("GET", "/v1/calls?tool=mcp__flights__book_flight");
  expect(items).toMatchObject([{ decider: "ann", status: "ok" }]);
});

test("on a phone and in Russian, the canvas opens over the chat, and its quotes age", async ({ page, demo }) => {
  await page.setViewportSize(onPhone[0]);
  await page.addInitScript(() => localStorage.setItem("language", "ru"));
  await demo.logIn(page, "ann");
  await button(page, /^Всей семьёй/).click();
  await untilAnswered(page);
  await inspect(page, "russian-chat", onPhone);
  await page.clock.setSystemTime(Date.now() + 5 * 3_600_000);
  await button(page, /Открыть на холсте$/).click();
  await expect(page.locator(".facts")).toContainText("2 взрослых, 1 ребёнок");
  await expect(page.locator(".offer .price").first()).toContainText(/5 часов назад.*Цена устарела/);
  await expect(page.getByText("Это тестовые предложения")).toBeVisible();
  // Only the data's credits stay in English.
  await expect(page.locator(".artifact [lang=en]:not(footer *)")).toHaveCount(0);
  await untilMapped(page);
  await expect(page.locator(".pin.town")).toHaveText(["Berlin", "Рим"]);
  await inspect(page, "russian-canvas", onPhone);
  await button(page, "Закрыть холст").click();
  await expect(page.getByLabel("Сообщение", { exact: true })).toBeVisible();
});

test("the map asks the operator's tile server, and still draws when that has no tiles", async ({ page, demo }) => {
  const asked: unknown[] = [];
  const tiles = await listen((request, response) => {
    asked.push(request.url);
    response.writeHead(404, { "access-control-allow-origin": "*" }).end();
  });
  await demo.restart(() =>
    Object.assign(demo.env, { CARAVAN_MAP_TILES: `${tiles.url}/{z}/{x}/{y}.png`, CARAVAN_MAP_CREDIT: "© Our <maps>" }),
  );
  await demo.logIn(page, "admin", "admin", `/c/${await demo.run("Lisbon from London, 10-14 May, two adults")}`);
  await untilMapped(page);
  await expect(page.locator(".credit")).toHaveText("© Our <maps>");
  expect(asked[0]).toMatch(/^\/\d+\/\d+\/\d+\.png$/);
  tiles.close();
});
