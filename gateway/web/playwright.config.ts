import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 20_000 },
  use: {
    locale: "en-GB",
    timezoneId: "Europe/London",
    viewport: { width: 1440, height: 900 },
    actionTimeout: 20_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CARAVAN_TEST_CHROMIUM,
      // The map needs WebGL, and a test machine has no GPU.
      args: ["--enable-unsafe-swiftshader", "--disable-quic"],
    },
  },
});
