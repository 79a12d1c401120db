// Plays an editor with the official ACP client, against a scripted model on loopback.

import * as acp from "@agentclientprotocol/sdk";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

type Delta = Record<string, unknown>;
type Kind = acp.SessionUpdate["sessionUpdate"];

const script: Delta[][] = [];
let lastRequest = "";
const model = http.createServer(async (request, response) => {
  lastRequest = await text(request);
  const deltas = script.shift();
  if (!deltas) return void response.writeHead(400).end('{"error": {"message": "the script has run out"}}');
  const choices = [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason: "stop" }];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join("") + "data: [DONE]\n\n");
});
await once(model.listen(0, "127.0.0.1"), "listening");

const say = (content: string): Delta[] => [{ content }];
const call = (name: string, input: object): Delta[] => [
  { tool_calls: [{ index: 0, type: "function", function: { name, arguments: JSON.stringify(input) } }] },
];

const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "acp-")));
const cwd = path.join(root, "my work");
const file = path.join(cwd, "问候.txt");
fs.mkdirSync(cwd);
fs.writeFileSync(file, "hello\n");

let updates: acp.SessionUpdate[] = [];
let asked: acp.RequestPermissionRequest[] = [];
let decide: () => Promise<acp.PermissionOptionKind | undefined> = async () => "allow_once";

const all = <K extends Kind>(kind: K) =>
  updates.filter((update): update is Extract<acp.SessionUpdate, { sessionUpdate: K }> => update.sessionUpdate === kind);
const words = (kind: "agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk"): string[] =>
  all(kind).map(({ content }) => (content.type === "text" ? content.text : ""));

async function withAgent(work: (agent: acp.ClientContext) => Promise<void>, hasModel = true): Promise<void> {
  const env = {
    PATH: process.env.PATH,
    HOME: root,
    CODEAUTO_BASE_URL: `http://127.0.0.1:${(model.address() as AddressInfo).port}`,
    CODEAUTO_REFLECTION: "false",
  };
  const flags = ["acp", ...(hasModel ? ["--provider=openai", "--model=scripted"] : ["--provider=ollama"])];
  const child = spawn(process.env.CODEAUTO!, flags, { cwd: root, env, stdio: ["pipe", "pipe", "inherit"] });
  await acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      asked.push(params);
      const kind = await decide();
      const optionId = params.options.find((option) => option.kind === kind)?.optionId;
      return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
    })
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      const { protocolVersion, agentCapabilities, authMethods } = await agent.request("initialize", { protocolVersion: 1 });
      assert.deepEqual([protocolVersion, agentCapabilities?.loadSession, authMethods?.[0].id], [1, true, "api-key"]);
      await work(agent);
      child.stdin.end();
    });
  assert.equal(child.exitCode ?? (await once(child, "exit"))[0], 0);
}

let sessionId = "";
async function turn(agent: acp.ClientContext, prompt: string | acp.ContentBlock[], ...replies: Delta[][]): Promise<string> {
  [updates, asked] = [[], []];
  script.splice(0, Infinity, ...replies);
  const blocks: acp.ContentBlock[] = typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
  return (await agent.request("session/prompt", { sessionId, prompt: blocks })).stopReason;
}

async function check(title: string, work: () => Promise<void>): Promise<void> {
  await work();
  console.log(`ok  ACP: ${title}`);
}

await withAgent(async (agent) => {
  const mcpServers = [{ name: "every", command: "mcp-server-everything", args: ["stdio"], env: [{ name: "MARK", value: "from-editor" }] }];
  const session = await agent.request("session/new", { cwd, mcpServers });
  sessionId = session.sessionId;

  await check("text and thought stream, and a linked file is read", async () => {
    const link: acp.ContentBlock = { type: "resource_link", name: "greeting", uri: pathToFileURL(file).href };
    const reply = [{ reasoning_content: "hm" }, { content: "one " }, { content: "two" }];
    assert.equal(await turn(agent, [{ type: "text", text: "first" }, link], reply), "end_turn");
    // A space at the end of a piece waits, because the citation of a lesson would take it along.
    assert.deepEqual([words("agent_thought_chunk"), words("agent_message_chunk")], [["hm"], ["one", " two"]]);
    assert.match(lastRequest, /hello/);
  });

  await check("an edit asks with its diff, and happens only if allowed", async () => {
    const edit = call("edit_file", { path: "问候.txt", oldText: "hello", newText: "你好" });
    const diff = { type: "diff", path: file, oldText: "hello\n", newText: "你好\n" };
    decide = async () => "reject_once";
    await turn(agent, "edit", edit, say("no"));
    assert.deepEqual([asked[0].toolCall.content?.[0], all("tool_call_update").at(-1)?.status], [diff, "failed"]);
    assert.equal(fs.readFileSync(file, "utf8"), "hello\n");
    decide = async () => "allow_once";
    await turn(agent, "edit", edit, say("yes"));
    const finished = all("tool_call_update").at(-1);
    assert.deepEqual([all("tool_call")[0].kind, finished?.status, finished?.content], ["edit", "completed", [diff]]);
    assert.equal(fs.readFileSync(file, "utf8"), "你好\n");
  });

  await check("todos are the plan", async () => {
    await turn(agent, "plan", call("todo_create", { content: "Write it" }), say("ok"));
    assert.deepEqual(all("plan")[0].entries, [{ content: "Write it", priority: "medium", status: "pending" }]);
  });

  await check("the editor's MCP server is there", async () => {
    await turn(agent, "env", call("mcp_every_get_env", {}), say("ok"));
    assert.match(lastRequest, /from-editor/);
  });

  await check("cancel ends a turn that waits for leave", async () => {
    decide = async () => void (await agent.notify("session/cancel", { sessionId }));
    assert.equal(await turn(agent, "touch", call("run_command", { command: "touch no" })), "cancelled");
    assert.ok(!fs.existsSync(path.join(cwd, "no")));
  });

  await check("a mode holds at once, even within a turn", async () => {
    assert.deepEqual([session.modes?.currentModeId, session.modes?.availableModes.length], ["default", 5]);
    decide = async () => {
      await agent.request("session/set_mode", { sessionId, modeId: "plan" });
      return "allow_once";
    };
    const touch = (name: string): Delta[] => call("run_command", { command: `touch ${name}` });
    await turn(agent, "touch", touch("yes"), touch("no"), say("ok"));
    assert.deepEqual([asked.length, ...["yes", "no"].map((name) => fs.existsSync(path.join(cwd, name)))], [1, true, false]);
    await turn(agent, "/permissions bypass");
    assert.equal(all("current_mode_update")[0].currentModeId, "bypass");
  });

  await check("cancel ends a command that runs", async () => {
    const stopped = turn(agent, "wait", call("run_command", { command: "touch started; sleep 600" }));
    while (!fs.existsSync(path.join(cwd, "started"))) await new Promise((wake) => setTimeout(wake, 10));
    await agent.notify("session/cancel", { sessionId });
    assert.deepEqual([await stopped, all("tool_call_update").at(-1)?.status], ["cancelled", "failed"]);
  });

  await check("errors name their cause, and the session goes on", async () => {
    await assert.rejects(turn(agent, "fail"), /the script has run out/);
    await assert.rejects(agent.request("session/set_mode", { sessionId, modeId: "wild" }), /no mode wild/);
    await assert.rejects(agent.request("session/load", { sessionId: "nope", cwd, mcpServers: [] }), /nope/);
    assert.equal(await turn(agent, "last", say("bye")), "end_turn");
  });
});

await withAgent((agent) =>
  check("another process loads the session", async () => {
    updates = [];
    await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    assert.deepEqual([words("user_message_chunk").at(-1), words("agent_message_chunk")[0]], ["last", "one two"]);
    assert.equal(all("tool_call").length, all("tool_call_update").length);
    await turn(agent, "again", say("ok"));
    assert.match(lastRequest, /one two/);
  }),
);

await withAgent(
  (agent) =>
    check("without a model, the editor is told to set one up", () =>
      assert.rejects(agent.request("session/new", { cwd, mcpServers: [] }), { code: -32000 }),
    ),
  false,
);

model.close();
fs.rmSync(root, { recursive: true });
