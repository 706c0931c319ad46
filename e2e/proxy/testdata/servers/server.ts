// Serves the test graph on loopback, with every way of sending a request that the server has turned on.
// Usage: node build/server.js apollo|yoga PORT GRAPH_FOLDER

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type IncomingMessage, type RequestListener, type ServerResponse, createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { ApolloServer } from "@apollo/server";
import { ApolloServerPluginLandingPageDisabled } from "@apollo/server/plugin/disabled";
import { expressMiddleware } from "@as-integrations/express5";
import { useAPQ } from "@graphql-yoga/plugin-apq";
import cors from "cors";
import express from "express";
import { type GraphQLSchema, parse, subscribe } from "graphql";
import { createHandler } from "graphql-sse/lib/use/http";
import graphqlUploadExpress from "graphql-upload/graphqlUploadExpress.mjs";
import { useServer } from "graphql-ws/use/ws";
import { createYoga } from "graphql-yoga";
import { WebSocketServer } from "ws";
import { type Context, buildGraph, takeProductsAskedFor } from "./graph.js";

const [kind, port, folder] = process.argv.slice(2);
const read = (name: string): string => readFileSync(join(folder, name), "utf8");
const manifest = JSON.parse(read("manifest.json")) as { operations: { id: string; body: string }[] };
const contextOf = ({ headers }: IncomingMessage): Context => ({ headers });

async function apollo(schema: GraphQLSchema): Promise<RequestListener> {
  const server = new ApolloServer<Context>({
    schema,
    allowBatchedHttpRequests: true,
    includeStacktraceInErrorResponses: false,
    plugins: [ApolloServerPluginLandingPageDisabled()],
  });
  await server.start();
  for (const { id, body } of manifest.operations) await server.cache.set(`apq:${id}`, body);
  // As in its standalone form, it answers on every path.
  return express().set("env", "test").use(
    cors({ origin: true }),
    express.json(),
    express.urlencoded(),
    graphqlUploadExpress(),
    expressMiddleware(server, { context: ({ req }) => Promise.resolve(contextOf(req)) }),
  );
}

function yoga(schema: GraphQLSchema): RequestListener {
  const store = new Map(manifest.operations.map(({ id, body }) => [id, body]));
  const server = createYoga<{ req: IncomingMessage }>({
    schema,
    batching: true,
    logging: false,
    plugins: [useAPQ({ store })],
    context: ({ req }) => contextOf(req),
  });
  return (request, response) => {
    // The scenarios expect 400 for an invalid request, which Yoga gives only to those that accept this.
    if (request.headers["x-test-request"]) request.headers.accept ??= "application/graphql-response+json";
    void server(request, response);
  };
}

// A request chooses a schema by the hash of its text.
const listeners = new Map<unknown, RequestListener>();
for (const text of [read("next-supergraph.graphql"), read("supergraph.graphql")]) {
  const listener = kind === "apollo" ? await apollo(buildGraph(text)) : yoga(buildGraph(text));
  listeners.set(createHash("sha256").update(text).digest("hex"), listener).set(undefined, listener);
}

const graph = buildGraph(read("supergraph.graphql"));
const events = createHandler({ schema: graph, context: ({ raw }) => ({ headers: raw.headers }) });

// Neither server has Apollo's multipart protocol for subscriptions, which is its router's.
async function subscribeInParts(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { query } = (await json(request)) as { query: string };
  const results = await subscribe({ schema: graph, document: parse(query), contextValue: contextOf(request) });
  const send = (part: object): boolean => response.write(`\r\ncontent-type: application/json\r\n\r\n${JSON.stringify(part)}\r\n--graphql`);
  response.writeHead(200, { "content-type": 'multipart/mixed;boundary="graphql";subscriptionSpec=1.0' }).write("\r\n--graphql");
  send({});
  for await (const payload of Symbol.asyncIterator in results ? results : [results]) send({ payload });
  response.end("--\r\n");
}

const server = createServer((request, response) => {
  if (request.url === "/ran") response.end(String(takeProductsAskedFor()));
  else if (request.url?.startsWith("/graphql/stream")) void events(request, response);
  else if (request.url === "/parts") void subscribeInParts(request, response);
  else listeners.get(request.headers["x-test-schema"])?.(request, response);
});
// On a busy machine, the default of five seconds can pass while a request is on its way.
server.keepAliveTimeout = 60_000;
useServer({ schema: graph, context: ({ extra }) => contextOf(extra.request) }, new WebSocketServer({ server }));
server.listen(Number(port), "127.0.0.1", () => {
  console.log("listening");
});
