package tracing

import (
	"cmp"
	"log/slog"
	"os"
	"strings"
)

// exportsOTLP follows the standard variables that the SDK leaves to its user, and logs each one that
// turns tracing off or asks for what the sidecar cannot do.
func exportsOTLP(logger *slog.Logger) bool {
	if setting("OTEL_SDK_DISABLED") == "true" {
		logger.Info("tracing is off, as OTEL_SDK_DISABLED is true")
		return false
	}
	otlp := false
	for exporter := range strings.SplitSeq(cmp.Or(setting("OTEL_TRACES_EXPORTER"), "otlp"), ",") {
		switch exporter = strings.TrimSpace(exporter); exporter {
		case "otlp":
			otlp = true
		case "none", "":
		default:
			logger.Warn("cannot follow OTEL_TRACES_EXPORTER: the only exporter is otlp", "exporter", exporter)
		}
	}
	if !otlp {
		logger.Info("tracing is off, as OTEL_TRACES_EXPORTER does not name otlp")
		return false
	}
	name := "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
	if setting(name) == "" {
		name = "OTEL_EXPORTER_OTLP_PROTOCOL"
	}
	// The exporter reads this one itself, in lower case only.
	if protocol := strings.TrimSpace(os.Getenv(name)); protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		logger.Warn("cannot follow "+name+": spans go out as http/protobuf, which collectors usually take on port 4318", "protocol", protocol)
	}
	return true
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
