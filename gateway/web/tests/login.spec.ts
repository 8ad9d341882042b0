import { appendFile, readFile } from "node:fs/promises";
import { answers, button, composer, expect, inspect, listen, onPhone, say, test, untilAnswered } from "./harness";

test("a login link works once, and logging out ends the session", async ({ page, visitor, demo }) => {
  await page.goto(demo.url);
  await expect(page.getByText("caravan admin login-link --demo")).toBeVisible();
  await expect(page.getByRole("complementary", { name: "Demo mode" })).toContainText("simulated");
  await inspect(page, "login");

  const link = await demo.loginLink("ann", "user");
  await page.goto(link);
  await button(page, "Log in").click();
  await expect(page.getByRole("heading", { name: "Where to next?" })).toBeVisible();
  await expect(page.getByRole("link", { name: "Console" })).toHaveCount(0);
  await inspect(page, "welcome");

  await visitor.goto(link);
  await button(visitor, "Log in").click();
  await expect(visitor.getByRole("alert")).toContainText("no longer valid");
  await inspect(visitor, "spent-link");

  await button(page, /^ann/).click();
  await page.getByRole("menuitem", { name: "Log out" }).click();
  await expect(page.getByRole("heading", { name: "Log in to Caravan" })).toBeVisible();
  expect((await page.request.get(`${demo.url}/v1/me`)).status()).toBe(401);
});

test("the page of a build without the app spends a login link too", async ({ page, caravan }) => {
  // This binary has the app, so the other page is put under the same headers.
  const body = await readFile(`${import.meta.dirname}/../../src/web/without_app/index.html`);
  await page.route("**/auth/link", async (route) =>
    route.request().method() === "GET" ? route.fulfill({ response: await route.fetch(), body }) : route.fallback(),
  );
  await page.goto(await caravan.loginLink("ann", "user"));
  await expect(button(page, "Log in")).toBeVisible();
  await inspect(page, "without-app");
  await button(page, "Log in").click();
  await expect(page.getByRole("status")).toHaveText("This browser is logged in.");
  await expect(await page.request.get(`${caravan.url}/v1/me`)).toBeOK();
  await page.reload();
  await button(page, "Log in").click();
  await expect(page.getByRole("status")).toContainText("Not logged in");
});

test("a session that ends leads back to the login screen", async ({ page, caravan }) => {
  await caravan.logIn(page, "ann");
  await expect(composer(page)).toBeVisible();
  await expect(page.getByText("Demo mode")).toHaveCount(0);
  await page.context().clearCookies();
  await say(page, "Hello");
  await expect(page.getByRole("heading", { name: "Log in to Caravan" })).toBeVisible();
  await caravan.logIn(page, "ann");
  await expect(composer(page)).toHaveValue("Hello");
});

test("the theme and the language are chosen by keyboard, and kept", async ({ page, caravan, model }) => {
  await caravan.logIn(page, "ann");
  await expect(composer(page)).toBeFocused();
  await button(page, /^ann/).press("Enter");
  await expect(page.getByRole("menu")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(button(page, /^ann/)).toBeFocused();
  await page.keyboard.press("Enter");
  await inspect(page, "account-menu", [{ width: 1440, height: 900 }]);
  await page.getByRole("menuitemradio", { name: "Dark" }).press("Enter");
  await page.getByRole("menuitemradio", { name: "Русский" }).press("Enter");
  await expect(page.getByRole("heading", { name: "Чем помочь?" })).toBeVisible();
  await expect(page.locator("html")).toHaveAttribute("lang", "ru");
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");

  model.play(["Здравствуйте!"]);
  await say(page, "Привет");
  await untilAnswered(page);
  await expect(answers(page)).toHaveText("Здравствуйте!");
  await expect(page.locator(".cost")).toContainText(/0,00\d+\s\$ · 4\s100 токенов/);

  model.play([{ status: 401 }]);
  await say(page, "Ещё");
  await expect(page.getByText("Поставщик модели не принял ключ")).toBeVisible();
  await expect(page.locator(".notice [lang=en]")).toBeHidden();
  await inspect(page, "russian-failure");
  await page.getByText("Подробности").click();
  await expect(page.locator(".notice [lang=en]")).toBeVisible();
});

test("on a phone, the menu is a drawer", async ({ page, caravan }) => {
  await page.setViewportSize(onPhone[0]);
  await caravan.run("An earlier question");
  await caravan.logIn(page, "admin", "admin");
  await button(page, "Menu").click();
  await expect(page.getByRole("link", { name: "An earlier question" })).toBeVisible();
  await inspect(page, "drawer", onPhone);
  await page.getByRole("link", { name: "An earlier question" }).click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(answers(page)).toHaveText("Fine.");
});

test("with an identity provider, the login screen leads there", async ({ page, caravan, folder }) => {
  const provider = await listen((request, response) => {
    const issuer = provider.url;
    const endpoints = {
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      jwks_uri: `${issuer}/keys`,
    };
    response.end(
      request.url?.startsWith("/authorize") ? "Who are you?" : JSON.stringify({ issuer, ...endpoints, keys: [] }),
    );
  });
  await caravan.restart(() =>
    appendFile(`${folder}/project/caravan.toml`, `[oidc]\nissuer = "${provider.url}"\nclient_id = "caravan"\n`),
  );
  await page.goto(`${caravan.url}/console/audit`);
  const link = page.getByRole("link", { name: "Log in" });
  await expect(link).toHaveAttribute("href", /return_to=%2Fconsole%2Faudit$/);
  await inspect(page, "login-provider");
  await link.click();
  await expect(page.getByText("Who are you?")).toBeVisible();
  provider.close();
});
