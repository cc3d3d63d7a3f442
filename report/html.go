package report

import (
	"bytes"
	"embed"
	"html/template"
	"io"

	"github.com/contend-lab/contend/results"
)

// FileName is the HTML report's name inside a run's folder.
const FileName = "report.html"

//go:embed templates
var templates embed.FS

// page is what templates/report.html shows. Each section has a template of its
// own, and takes its figures from the study's methods.
type page struct {
	*study
	History history
}

// HTML writes the report on the latest of one or more results, with the trend
// if there are several. The page has no script and fetches nothing.
func HTML(w io.Writer, rs ...*results.Result) error {
	h := newHistory(rs)
	return render(w, "report.html", page{h.latest(), h})
}

// render writes all of a page or none of it.
func render(w io.Writer, name string, data any) error {
	t, err := template.New("").Funcs(template.FuncMap{"heading": heading, "count": count, "clip": clip}).ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := t.ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}
