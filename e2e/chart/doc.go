// Package chart tests the Helm chart, the dashboard and the alerts. What needs helm, kubectl, an
// API server or promtool is behind the build tag `chart`.
package chart
