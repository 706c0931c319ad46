package recommend

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"

	"graphquota/internal/english"
	"graphquota/internal/observe/record"
)

//go:embed report.html.tmpl
var reportSource string

var reportTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"thousands": english.Number, "timeline": timelinePlot, "spread": spreadPlot,
}).Parse(reportSource))

// section is a heading of the report, and its limits.
type section struct {
	Title, About string
	Limits       []Limit
}

// WriteHTML writes a page that plots the traffic against each limit. It loads nothing, and has no script.
func (p *Proposal) WriteHTML(out io.Writer) error {
	return reportTemplate.Execute(out, struct {
		*Proposal
		Sections []section
	}{p, p.sections()})
}

func (p *Proposal) sections() (sections []section) {
	for _, tier := range p.Tiers {
		title := "Tier " + record.Printable(tier.Name)
		if tier.Name == "" {
			title = "Callers with no tier"
		}
		sections = append(sections, section{title, fmt.Sprintf("What one %s used in one window.", p.By), tier.Limits})
		for _, standout := range tier.Standouts {
			about := "Far above its tier, and left out of the tier's figures. If you know it, give it these limits."
			if standout.When() == "" {
				about = "Far above its tier, and left out of the tier's figures. The policy gives an address no limits of its own."
			}
			title := "Batch-like caller " + standout.String()
			if standout.Account != "" {
				title = "Batch-like " + standout.String()
			}
			sections = append(sections, section{title, about, standout.Limits})
		}
	}
	for _, expensive := range p.Expensive {
		title := "Field " + expensive.Field
		if expensive.Field == "" {
			title = "Operations that cost over " + english.Number(expensive.CostAbove)
		}
		about := fmt.Sprintf("%s in all. Measured for each %s of the tier that sends most.", english.Plural(expensive.Operations, "operation"), p.By)
		sections = append(sections, section{title, about, expensive.Limits})
	}
	for _, subgraph := range p.Subgraphs {
		sections = append(sections, section{"Subgraph " + record.Printable(subgraph.Name), "What all callers together asked of it in one second.", subgraph.Limits})
	}
	return sections
}
