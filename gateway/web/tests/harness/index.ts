import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Caravan } from "./caravan";
import { listen, Model, Shop } from "./providers";

export { expect };
export { call, Gate, listen, withOAuth } from "./providers";

const markdown = (front: string, text: string) => `---\n${front}\n---\n${text}\n`;

const PROJECT = {
  "caravan.toml": 'default_agent = "clerk"\n[approvers]\nmcp__shop__refund = "staff"\n',
  "agents/clerk.md": markdown(
    "name: clerk\ndescription: Looks things up, pays and refunds.\nmodel: sonnet",
    "You run a shop.",
  ),
  "agents/scout.md": markdown("name: scout\ndescription: Finds things out.\nmodel: haiku", "You are a scout."),
  "commands/compare.md": markdown(
    "description: Compare two products\nargument-hint: FIRST SECOND",
    "Weigh up $ARGUMENTS.",
  ),
  "commands/compose.md": markdown("description: Write a note to a customer", "Write a note."),
};

interface Fixtures {
  folder: string;
  model: Model;
  shop: Shop;
  /** A project of the test's own, on the scripted model. */
  caravan: Caravan;
  app: string;
  /** The built-in `app`, as `up --demo` serves it. */
  demo: Caravan;
  /** A page of another browser, with no cookies. */
  visitor: Page;
}

/** Fails the test on an uncaught error, a breach of the content security policy, or a request that leaves loopback. */
async function watched(page: Page, provide: (page: Page) => Promise<void>) {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  page.on("request", (request) => /^https?:\/\/(?!127\.0\.0\.1:)/.test(request.url()) && faults.push(request.url()));
  await provide(page);
  expect(faults).toEqual([]);
}

async function running(caravan: Caravan, provide: (caravan: Caravan) => Promise<void>) {
  try {
    await caravan.start();
    await provide(caravan);
  } finally {
    await caravan.kill();
  }
}

/* eslint-disable no-empty-pattern -- Playwright reads a fixture's needs from this pattern. */
export const test = base.extend<Fixtures>({
  async folder({}, provide) {
    const folder = await mkdtemp(join(tmpdir(), "caravan-web-"));
    await provide(folder);
    await rm(folder, { recursive: true });
  },
  model: ({}, provide) => provide(new Model()),
  shop: ({}, provide) => provide(new Shop()),
  page: ({ page }, provide) => watched(page, provide),
  async visitor({ browser }, provide) {
    const context = await browser.newContext();
    await watched(await context.newPage(), provide);
    await context.close();
  },
  app: ["travel", { option: true }],
  demo: ({ folder, app }, provide) => running(new Caravan(folder, ["--demo", "--project", app]), provide),
  async caravan({ folder, model, shop }, provide) {
    const [provider, server] = [await listen(model.answer), await listen(shop.answer)];
    const mcpServers = { shop: { type: "http", url: server.url }, broken: { command: "./missing-server" } };
    for (const [name, text] of Object.entries({ ...PROJECT, ".mcp.json": JSON.stringify({ mcpServers }) })) {
      const path = join(folder, "project", name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    }
    const env = { ANTHROPIC_API_KEY: "model-key-for-tests", ANTHROPIC_BASE_URL: provider.url };
    await running(new Caravan(folder, ["--project", "project"], env), provide);
    provider.close();
    server.close();
  },
});

export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const composer = (page: Page) => page.locator("#composer");
/** The text of each turn of the model. */
export const answers = (page: Page) => page.locator(".exchange > .markdown");

export async function say(page: Page, text: string) {
  await composer(page).and(page.locator(":not([readonly])")).fill(text);
  await composer(page).press("Enter");
}

/** Waits until the conversation has this many answers that have ended. */
export const untilAnswered = (page: Page, count = 1) => expect(page.locator(".exchange > footer")).toHaveCount(count);

export const untilMapped = (page: Page) => expect(page.locator(".map [aria-busy=false]")).toBeVisible();

const PHONE = { width: 390, height: 844 };

/**
 * Checks the screen with axe, in the light theme at its own size and in the dark theme on a phone. With
 * `CARAVAN_SCREENSHOTS=FOLDER` it also saves a picture of each theme at each size.
 */
export async function inspect(page: Page, name: string, sizes = [page.viewportSize() ?? PHONE, PHONE]) {
  const folder = process.env.CARAVAN_SCREENSHOTS;
  for (const [index, size] of sizes.entries()) {
    await page.setViewportSize(size);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      if (folder)
        await page.screenshot({ path: `${folder}/${name}-${size.width}-${colorScheme}.png`, animations: "disabled" });
      if (sizes.length > 1 && (colorScheme === "dark") !== (index === 1)) continue;
      await page.evaluate(() => document.getAnimations().forEach((it) => it instanceof CSSTransition && it.finish()));
      const { violations } = await new AxeBuilder({ page }).options({ resultTypes: ["violations"] }).analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect
        .soft(
          serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)]),
          `${name}, ${colorScheme}`,
        )
        .toEqual([]);
    }
    const spills = () =>
      [...document.querySelectorAll("html, .scroller, .dialog")].some((it) => it.scrollWidth > it.clientWidth);
    await expect.poll(() => page.evaluate(spills), `${name} scrolls sideways`).toBe(false);
  }
  await page.setViewportSize(sizes[0]);
  await page.emulateMedia({ colorScheme: "light" });
}

export const onPhone = [PHONE];
