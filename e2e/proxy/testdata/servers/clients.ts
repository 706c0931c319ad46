// Uses a GraphQL server with a real client, and prints as JSON what an app would be given.
// Usage: node build/clients.js TASK URL

import { createHash } from "node:crypto";
import { ApolloClient, type ApolloLink, HttpLink, InMemoryCache, type TypedDocumentNode, gql } from "@apollo/client";
import { BatchHttpLink } from "@apollo/client/link/batch-http";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import UploadHttpLink from "apollo-upload-client/UploadHttpLink.mjs";
import { auditServer } from "graphql-http";
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const [task, uri] = process.argv.slice(2);
const headers = { "apollo-require-preflight": "true" };
const page = "query Page($first: Int) { products(first: $first) { name } }";
const orders = "subscription { orderPlaced { id } }";

interface Page {
  products: unknown[];
}

interface OrderPlaced {
  orderPlaced: { id: string };
}

const methods: string[] = [];
const notingFetch: typeof fetch = (input, init) => {
  methods.push(init?.method ?? "GET");
  return fetch(input, init);
};

const clientOn = (link: ApolloLink): ApolloClient => new ApolloClient({ link, cache: new InMemoryCache() });
const counted = (data?: Page | null): string => `${String(data?.products.length)} products`;

async function askForPage(client: ApolloClient, first: number): Promise<string> {
  const query: TypedDocumentNode<Page, { first: number }> = gql(page);
  return counted((await client.query({ query, variables: { first }, fetchPolicy: "no-cache" })).data);
}

const socketOptions = { url: uri.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 };

const tasks: Record<string, () => Promise<unknown>> = {
  async audit() {
    const results = await auditServer({ url: uri });
    return results.map((result) => ({ ...result, response: undefined }));
  },

  async persisted() {
    const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");
    const link = new PersistedQueryLink({ sha256, useGETForHashedQueries: true });
    const client = clientOn(link.concat(new HttpLink({ uri, headers, fetch: notingFetch })));
    return [await askForPage(client, 3), await askForPage(client, 3), methods.join(" ")];
  },

  async batch() {
    const client = clientOn(new BatchHttpLink({ uri, fetch: notingFetch, batchInterval: 200 }));
    return [...(await Promise.all([askForPage(client, 2), askForPage(client, 4)])), methods.join(" ")];
  },

  async upload() {
    const mutation: TypedDocumentNode<{ attach: { id: string } }, { file: File }> = gql("mutation($file: Upload) { attach(file: $file) { id } }");
    const file = new File(["x".repeat(300_000)], "note.txt");
    const { data } = await clientOn(new UploadHttpLink({ uri, headers })).mutate({ mutation, variables: { file } });
    return [data?.attach.id];
  },

  async socket() {
    const client = createClient({ ...socketOptions, lazy: false });
    const seen: unknown[] = [];
    for (const first of [5, 500]) {
      try {
        for await (const { data } of client.iterate<Page>({ query: page, variables: { first } })) seen.push(counted(data));
      } catch (errors) {
        seen.push((errors as { extensions: { code: string } }[])[0].extensions.code);
      }
    }
    for await (const { data } of client.iterate<OrderPlaced>({ query: orders })) {
      if (seen.push(`order ${String(data?.orderPlaced.id)}`) === 4) break;
    }
    await client.dispose();
    return seen;
  },

  // It prints each event as it comes.
  async listen() {
    try {
      for await (const { data } of createClient(socketOptions).iterate<OrderPlaced>({ query: orders })) {
        console.log(`order ${String(data?.orderPlaced.id)}`);
      }
      return "completed";
    } catch (event) {
      return `closed with ${String((event as { code: number }).code)}`;
    }
  },
};

console.log(JSON.stringify(await tasks[task]()));
