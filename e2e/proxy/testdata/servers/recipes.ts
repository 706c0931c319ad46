// Sends one query twice with a client of docs/guides/clients.md, and prints as JSON what came of each.
// Usage: node build/recipes.js apollo|urql URL QUERY

import { ApolloClient, CombinedGraphQLErrors, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { Client, fetchExchange } from "@urql/core";
import { patientFetch } from "./retry.js";

const [library, url, query] = process.argv.slice(2);

const apollo = new ApolloClient({ link: new HttpLink({ uri: url, fetch: patientFetch }), cache: new InMemoryCache() });
const urql = new Client({ url, fetch: patientFetch, exchanges: [fetchExchange] });

function describe(extensions?: Readonly<Record<string, unknown>>): string {
  return extensions ? `${String(extensions.code)} until ${String(extensions.resetAt)}` : "data";
}

async function send(): Promise<string> {
  if (library === "urql") {
    const { error } = await urql.query(query, {});
    if (error?.networkError) throw error;
    return describe(error?.graphQLErrors[0].extensions);
  }
  try {
    await apollo.query({ query: gql(query), fetchPolicy: "no-cache" });
    return describe();
  } catch (error) {
    if (!CombinedGraphQLErrors.is(error)) throw error;
    return describe(error.errors[0].extensions ?? {});
  }
}

console.log(JSON.stringify([await send(), await send()]));
