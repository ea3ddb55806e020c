package report

import (
	"encoding/xml"
	"testing"
)

func TestChartIsWellFormedAndToScale(t *testing.T) {
	chart := Chart{"a < b", []Pair{{Bar{"own & more", 250}, Bar{"rival", 1000}}}}
	var svg struct {
		Bars []struct {
			Texts []string `xml:"text"`
			Rect  struct {
				Width float64 `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal([]byte(chart.SVG()), &svg); err != nil || len(svg.Bars) != 2 {
		t.Fatalf("%d bars, %v", len(svg.Bars), err)
	}
	own, rival := svg.Bars[0], svg.Bars[1]
	if own.Rect.Width != longestBar/4 || rival.Rect.Width != longestBar || own.Texts[0] != "own & more" || rival.Texts[1] != "1,000 ns" {
		t.Errorf("got %+v", svg.Bars)
	}
}
