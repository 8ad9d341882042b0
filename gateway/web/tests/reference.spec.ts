import { button, expect, inspect, listen, test } from "./harness";

test("the reference page draws every route, and starts a run", async ({ page, caravan }) => {
  const { paths } = await caravan.api<{ paths: Record<string, object> }>("GET", "/openapi.json");
  await caravan.logIn(page, "admin", "admin", "/docs");
  const routes = page.locator(".route");
  await expect(routes).toHaveCount(Object.values(paths).flatMap(Object.keys).length);

  await page.getByLabel("Find a route").fill("post start a run");
  await routes.locator("summary:visible").click();
  await expect(page.getByText("queue | interrupt | reject")).toBeVisible();
  await page.getByLabel("Body").fill('{"input": "Hello"}');
  await button(page, "Send").click();
  await expect(page.locator("pre")).toContainText('"status":"completed"');
  await inspect(page, "reference");

  await page.getByLabel("Find a route").fill("");
  await routes.evaluateAll((all) => all.forEach((route) => route.setAttribute("open", "")));
  await expect(button(page, "Send")).toHaveCount(await routes.count());
});

test("a page on another origin can use a key if CORS names it, but not the session", async ({ page, caravan }) => {
  const other = await listen((_, response) => response.end());
  await caravan.restart(() => (caravan.env.CARAVAN_CORS_ORIGINS = other.url));
  await caravan.logIn(page, "admin", "admin", "/healthz");
  const body = { tenant_id: "default", user: "ann", role: "user" };
  const { key } = await caravan.api<{ key: string }>("POST", "/v1/admin/keys", body);
  const status = (options: RequestInit) =>
    page.evaluate(([url, options]) => fetch(url, options).then(({ status }) => status, String), [
      `${caravan.url}/v1/me`,
      options,
    ] as const);
  const withKey = { headers: { authorization: `Bearer ${key}` } };

  await page.goto(other.url);
  expect(await status(withKey)).toBe(200);
  expect(await status({ credentials: "include" })).toContain("Failed to fetch");
  await caravan.restart(() => delete caravan.env.CARAVAN_CORS_ORIGINS);
  expect(await status(withKey)).toContain("Failed to fetch");
  other.close();
});
