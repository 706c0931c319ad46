// Holds subscriptions with a real client, and prints what an app would be given.
// Usage: node build/subscriber.js TRANSPORT
// It reads lines of "open NAME OPERATION ORIGIN" and "close NAME", and prints lines of "NAME WHAT".

import { createInterface } from "node:readline";
import { ApolloClient, CombinedGraphQLErrors, CombinedProtocolErrors, HttpLink, InMemoryCache, ServerError, gql } from "@apollo/client";
import type { FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { NetworkError, createClient as createEventsClient } from "graphql-sse";
import { createClient as createSocketClient } from "graphql-ws";
import WebSocket from "ws";

interface Sink {
  next(result: FormattedExecutionResult<unknown, unknown>): void;
  error(error: unknown): void;
  complete(): void;
}

interface Client {
  subscribe(request: { query: string }, sink: Sink): () => void;
}

const transports: Record<string, (origin: string) => Client> = {
  websocket: (origin) => createSocketClient({ url: `${origin.replace("http", "ws")}/graphql`, webSocketImpl: WebSocket, retryAttempts: 0 }),
  "sse-distinct": (origin) => createEventsClient({ url: `${origin}/graphql/stream`, retryAttempts: 0 }),
  "sse-single": (origin) => createEventsClient({ url: `${origin}/graphql/stream`, retryAttempts: 0, singleConnection: true }),
  multipart(origin) {
    const client = new ApolloClient({ link: new HttpLink({ uri: `${origin}/parts` }), cache: new InMemoryCache(), queryDeduplication: false });
    return {
      subscribe({ query }, sink) {
        const subscription = client.subscribe({ query: gql(query) }).subscribe(({ data, error }) => {
          if (error) sink.error(error);
          else sink.next({ data });
        });
        return subscription.unsubscribe.bind(subscription);
      },
    };
  },
};

function describe(error: unknown): string {
  if (CombinedGraphQLErrors.is(error) || CombinedProtocolErrors.is(error)) return describe(error.errors);
  if (Array.isArray(error)) return String((error as GraphQLFormattedError[])[0].extensions?.code);
  if (ServerError.is(error)) return String(error.statusCode);
  if (error instanceof NetworkError && error.response) return String((error.response as Response).status);
  return String(error);
}

const clients = new Map<string, Client>();
const closers = new Map<string, () => void>();

for await (const line of createInterface({ input: process.stdin })) {
  const [command, name, operation, origin] = line.split(" ");
  if (command === "close") {
    closers.get(name)?.();
    continue;
  }
  const client = clients.get(origin) ?? transports[process.argv[2]](origin);
  const print = (what: string): void => {
    console.log(`${name} ${what}`);
  };
  const sink: Sink = {
    next: ({ errors }) => {
      print(errors ? describe(errors) : "event");
    },
    error: (error) => {
      print(describe(error));
    },
    complete: () => undefined,
  };
  clients.set(origin, client);
  closers.set(name, client.subscribe({ query: `subscription ${operation} { orderPlaced { id } }` }, sink));
}
