import { expect, type Page } from "@playwright/test";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { listen } from "./providers";

const BINARY = process.env.CARAVAN_BIN ?? resolve(import.meta.dirname, "../../../../target/debug/caravan");
const ADMIN_KEY = "admin-key-for-browser-tests-0123456789";

/** One `caravan up`, with its data in `folder`. */
export class Caravan {
  url = "";
  private process?: ChildProcess;

  constructor(
    private folder: string,
    private options: string[],
    readonly env: Record<string, string> = {},
  ) {}

  /** After the first time, it comes back on the same port. */
  async start() {
    if (!this.url) {
      const spare = await listen(() => {});
      spare.close();
      this.url = spare.url;
    }
    const logPath = `${this.folder}/log`;
    const log = openSync(logPath, "a");
    const child = spawn(BINARY, ["up", "--listen", new URL(this.url).host, "--data-dir", "data", ...this.options], {
      cwd: this.folder,
      env: { HOME: this.folder, CARAVAN_BOOTSTRAP_KEY: ADMIN_KEY, ...this.env },
      stdio: ["ignore", log, log],
    });
    this.process = child;
    const isReady = () => {
      if (child.exitCode !== null) throw new Error(`caravan has exited:\n${readFileSync(logPath, "utf8")}`);
      return fetch(`${this.url}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      );
    };
    await expect.poll(isReady, { intervals: [50] }).toBe(true);
  }

  async kill() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Starts it anew, after `change` has altered its files or its environment. */
  async restart(change: () => unknown) {
    await this.kill();
    await change();
    await this.start();
  }

  /** Calls the API as the admin. */
  async api<T>(method: string, path: string, body?: object): Promise<T> {
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    expect(response.ok, response.ok ? undefined : await response.text()).toBe(true);
    return (await response.json()) as T;
  }

  /** Runs a message to its end as the admin, and gives its conversation's id. */
  async run(input: string, conversation_id?: string) {
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, accept: "text/event-stream" };
    const response = await fetch(`${this.url}/v1/runs`, {
      method: "POST",
      headers,
      body: JSON.stringify({ input, conversation_id }),
    });
    const events = await response.text();
    expect(events).toContain('"status":"completed"');
    return /"conversation_id":"(.+?)"/.exec(events)?.[1];
  }

  async loginLink(user: string, role: string) {
    return (await this.api<{ url: string }>("POST", "/v1/admin/login-links", { user, role })).url;
  }

  /** Gives the page a session, as the login link's button would, and opens `path`. */
  async logIn(page: Page, user: string, role = "user", path = "/") {
    const data = { token: (await this.loginLink(user, role)).split("#")[1] };
    await expect(await page.request.post(`${this.url}/auth/link`, { data, headers: { "caravan-csrf": "1" } })).toBeOK();
    await page.goto(this.url + path);
  }
}
