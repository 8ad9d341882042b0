// The outside world of a test, on loopback: a model that follows a script, and an MCP server.
import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json, text } from "node:stream/consumers";

export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, close: () => server.close().closeAllConnections() };
}

/** Holds a reply at one point until the test opens it. */
export class Gate {
  open = () => {};
  readonly opened = new Promise<void>((resolve) => (this.open = resolve));
}

type Step =
  // Text to stream, or something to wait for.
  | string
  | (() => Promise<unknown>)
  | Gate
  | { thinking: string }
  // An input that is a string is JSON text, which can hold numbers that JavaScript cannot.
  | { tool: string; input: object | string }
  | { stop: string }
  | { status: number; message?: string };

export const call = (name: string, input: object | string = {}) => ({ tool: `mcp__shop__${name}`, input });

/** Speaks the Messages API. */
export class Model {
  readonly requests: { messages: unknown[]; system: unknown }[] = [];
  outputTokens = 100;
  private replies: Step[][] = [];

  /** It gives these replies in order, and then "Fine." */
  play(...replies: Step[][]) {
    this.replies = replies;
  }

  lastPrompt() {
    return JSON.stringify(this.requests.at(-1));
  }

  readonly answer: RequestListener = async (request, response) => {
    this.requests.push((await json(request)) as Model["requests"][number]);
    await this.stream(this.replies.shift() ?? ["Fine."], response);
    response.end();
  };

  private async stream(steps: Step[], response: ServerResponse) {
    const [first] = steps;
    if (typeof first === "object" && "status" in first) {
      response
        .writeHead(first.status)
        .write(JSON.stringify({ type: "error", error: { message: first.message ?? "Refused by the script." } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (type: string, data: object) =>
      response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
    let [index, isInText, stop_reason] = [-1, false, "end_turn"];
    const begin = (content_block: { type: string; [field: string]: unknown }) => {
      if (index >= 0) send("content_block_stop", { index });
      send("content_block_start", { index: ++index, content_block });
      isInText = content_block.type === "text";
    };
    const usage = { input_tokens: 1000, cache_read_input_tokens: 3000, output_tokens: 1 };
    send("message_start", { message: { id: "msg", role: "assistant", content: [], usage } });
    for (const step of steps) {
      if (typeof step === "string") {
        if (!isInText) begin({ type: "text", text: "" });
        send("content_block_delta", { index, delta: { type: "text_delta", text: step } });
      } else if (typeof step === "function") {
        await step();
      } else if (step instanceof Gate) {
        await step.opened;
      } else if ("thinking" in step) {
        begin({ type: "thinking", thinking: "" });
        send("content_block_delta", { index, delta: { type: "thinking_delta", thinking: step.thinking } });
        send("content_block_delta", { index, delta: { type: "signature_delta", signature: "signed" } });
      } else if ("tool" in step) {
        const partial_json = typeof step.input === "string" ? step.input : JSON.stringify(step.input);
        begin({ type: "tool_use", id: `toolu_${this.requests.length}_${index + 1}`, name: step.tool, input: {} });
        send("content_block_delta", {
          index,
          delta: { type: "input_json_delta", partial_json },
        });
        stop_reason = "tool_use";
      } else if ("stop" in step) {
        stop_reason = step.stop;
      }
    }
    send("content_block_stop", { index });
    send("message_delta", { delta: { stop_reason }, usage: { output_tokens: this.outputTokens } });
    send("message_stop", {});
  }
}

interface CallParams {
  name: string;
  arguments: { hold?: boolean; crash?: boolean; artifact?: object; elicit?: object };
  inputResponses?: { asked: object };
}

/**
 * The MCP server `shop`. `look` is read-only, `pay` asks its user, and `refund` is reserved for staff. A call's
 * arguments script it: `hold` waits for `gate`, `crash` drops the connection, `artifact` adds one, and `elicit` asks.
 */
export class Shop {
  readonly calls: CallParams[] = [];
  lastCallText = "";
  readonly gate = new Gate();

  readonly answer: RequestListener = async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const body = await text(request);
    if (body.includes("tools/call")) this.lastCallText = body;
    const { id, method, params } = JSON.parse(body) as { id?: number; method: string; params: CallParams };
    const lasting = { resultType: "complete", ttlMs: 60_000, cacheScope: "public" };
    const tools = ["look", "pay", "refund"].map((name) => ({
      name,
      description: name,
      inputSchema: { type: "object" },
      annotations: { readOnlyHint: name === "look" },
    }));
    const result =
      method === "server/discover"
        ? { ...lasting, supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }
        : method === "tools/call"
          ? await this.call(params)
          : { ...lasting, tools };
    if (!result) return void response.destroy();
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  };

  private async call(params: CallParams) {
    this.calls.push(params);
    const { hold, crash, artifact, elicit } = params.arguments;
    if (hold) await this.gate.opened;
    if (crash) return undefined;
    if (elicit && !params.inputResponses) {
      return {
        resultType: "input_required",
        inputRequests: { asked: { method: "elicitation/create", params: elicit } },
      };
    }
    return {
      resultType: "complete",
      content: [{ type: "text", text: "The shop has done it." }],
      _meta: { "caravan/artifact": artifact },
    };
  }
}

/** Puts an MCP server behind OAuth, with an authorization page of its own. */
export function withOAuth(server: RequestListener): RequestListener {
  return (request, response) => {
    const issuer = `http://${request.headers.host}`;
    const { pathname, searchParams } = new URL(request.url ?? "", issuer);
    const send = (body: object) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (pathname.includes("oauth-protected-resource"))
      return send({ resource: `${issuer}/mcp`, authorization_servers: [issuer] });
    if (pathname.includes("oauth-authorization-server")) {
      const endpoints = { authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/token` };
      return send({ issuer, ...endpoints, code_challenge_methods_supported: ["S256"] });
    }
    if (pathname === "/authorize") {
      const back = `${searchParams.get("redirect_uri")}?state=${searchParams.get("state")}`;
      return response
        .writeHead(200, { "content-type": "text/html" })
        .end(`<a href="${back}&code=granted">Allow</a> <a href="${back}&error=access_denied">Deny</a>`);
    }
    if (pathname === "/token") return send({ access_token: "users-token", token_type: "Bearer" });
    if (request.headers.authorization === "Bearer users-token") return server(request, response);
    response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  };
}
