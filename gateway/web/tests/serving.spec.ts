import { request as forward } from "node:http";
import { composer, expect, listen, test, untilAnswered } from "./harness";

test("a first load is under 250 KB with gzip too, with no map or chart in it", async ({ browser, caravan }) => {
  const id = await caravan.run("Hello");
  // A browser sends its own Accept-Encoding whatever a test asks for, so a proxy replaces it.
  let encoding = "";
  const proxy = await listen((request, response) => {
    const options = { method: request.method, headers: { ...request.headers, "accept-encoding": encoding } };
    const onward = forward(caravan.url + request.url, options, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const cases = [
    ["/", "en-GB", "br"],
    ["/", "en-GB", "gzip"],
    [`/c/${id}`, "en-GB", "br"],
    [`/c/${id}`, "en-GB", "gzip"],
    [`/c/${id}`, "ru-RU", "gzip"],
  ];
  for (const [path, locale, accepted] of cases) {
    encoding = accepted;
    const page = await browser.newPage({ locale });
    await caravan.logIn(page, "admin", "admin", "/healthz");
    await page.goto(proxy.url + path);
    await expect(composer(page)).toBeVisible();
    if (path !== "/") await untilAnswered(page);
    const files = await page.evaluate(async () => {
      await document.fonts.ready;
      const loads = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
      return (loads as PerformanceResourceTiming[]).map(({ name, transferSize }) => ({ name, transferSize }));
    });
    const bytes = files.reduce((sum, file) => sum + file.transferSize, 0);
    console.log(`${path.slice(0, 3)} in ${locale} loads ${bytes} bytes with ${encoding}`);
    expect.soft(bytes).toBeLessThan(250_000);
    expect(files.filter(({ name }) => /map|chart|countries/i.test(name))).toEqual([]);
    await page.close();
  }
  proxy.close();
});

test("assets are compressed and cached for good, and the page is not", async ({ request, caravan }) => {
  const page = await request.get(caravan.url);
  expect(page.headers()["cache-control"]).toBe("no-cache");
  expect(page.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  const script = caravan.url + /src="(\/assets\/.+?\.js)"/.exec(await page.text())?.[1];
  const texts = new Set();
  for (const encoding of ["br", "gzip", "identity"]) {
    const asset = await request.get(script, { headers: { "accept-encoding": encoding } });
    expect(asset.headers()["content-encoding"] ?? "identity").toBe(encoding);
    expect(asset.headers()["cache-control"]).toContain("immutable");
    texts.add(await asset.text());
  }
  expect(texts.size).toBe(1);
  for (const path of ["/assets/missing.js", "/assets/..%2Findex.html", "/v1/missing"]) {
    expect((await request.get(caravan.url + path)).status()).toBe(404);
  }
});
