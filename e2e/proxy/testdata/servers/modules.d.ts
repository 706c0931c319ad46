// These two packages have their types only in comments.

declare module "apollo-upload-client/UploadHttpLink.mjs" {
  export { HttpLink as default } from "@apollo/client";
}

declare module "graphql-upload/graphqlUploadExpress.mjs" {
  import type { RequestHandler } from "express";
  export default function graphqlUploadExpress(): RequestHandler;
}
