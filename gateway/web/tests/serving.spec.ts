import { composer, expect, test, untilAnswered } from "./harness";

test("a first load is under 250 KB, with no map or chart in it", async ({ browser, caravan }) => {
  const id = await caravan.run("Hello");
  for (const path of ["/", `/c/${id}`]) {
    const page = await browser.newPage();
    await caravan.logIn(page, "admin", "admin", path);
    await expect(composer(page)).toBeVisible();
    if (path !== "/") await untilAnswered(page);
    const files = await page.evaluate(async () => {
      await document.fonts.ready;
      const loads = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
      return (loads as PerformanceResourceTiming[]).map(({ name, transferSize }) => ({ name, transferSize }));
    });
    const bytes = files.reduce((sum, file) => sum + file.transferSize, 0);
    console.log(`${path.slice(0, 3)} loads ${bytes} bytes`);
    expect(bytes).toBeLessThan(250_000);
    expect(files.filter(({ name }) => /map|chart|countries/i.test(name))).toEqual([]);
    await page.close();
  }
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
