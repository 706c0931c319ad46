package accounts

import (
	"graphquota/internal/accounts/events"
	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/mirror"
)

// Status has the figures of each feature that is on.
type Status struct {
	Grants  *mirror.Status  `json:"grants,omitempty"`
	Records *mirror.Status  `json:"records,omitempty"`
	History *history.Status `json:"history,omitempty"`
	Events  *events.Status  `json:"events,omitempty"`
	// Unsafe is nil if the store holds no billing data, or does not show its settings.
	Unsafe *UnsafeSettings `json:"unsafe_store_settings,omitempty"`
}

// Status returns this replica's figures.
func (s *Service) Status() Status {
	current, status := s.current.Load(), Status{}
	if inspected := s.inspected.Load(); inspected != nil {
		status.Unsafe = &inspected.UnsafeSettings
	}
	if current.grantManager != nil {
		status.Grants = new(current.grantManager.Status())
	}
	if current.recordManager != nil {
		status.Records = new(current.recordManager.Status())
	}
	if current.retention > 0 || current.sharesMonths {
		status.History = &history.Status{Status: current.backlog(), Unpriced: s.unpriced.Load()}
	}
	if current.webhookURL != "" {
		status.Events = new(s.events.Status())
	}
	return status
}
