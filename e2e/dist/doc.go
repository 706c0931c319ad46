// Package dist tests the ways of installing graphquota, behind the build tag `dist`.
package dist
