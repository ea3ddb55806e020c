package report

import (
	"fmt"
	"html"
	"strings"
)

// Chart is pairs of horizontal bars, each pair drawn to its own scale.
type Chart struct {
	Title string
	Pairs []Pair
}

// Pair is one of Sluice's costs and its rival's.
type Pair struct{ Own, Rival Bar }

// Bar is a cost in nanoseconds.
type Bar struct {
	Label string
	Cost  float64
}

// The layout, in pixels.
const (
	chartWidth, labelWidth, longestBar = 720, 270, 360
	titleHeight, barHeight, pairHeight = 36, 16, 48
)

// SVG draws the chart with no background, in colours that show on white and on black.
func (c *Chart) SVG() string {
	const blue, grey = "#2f81f7", "#7a828c"
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13">`+"\n", chartWidth, titleHeight+pairHeight*len(c.Pairs))
	fmt.Fprintf(&b, "<title>%s</title>\n"+`<text x="%d" y="18" text-anchor="middle" font-weight="600" fill="%s">%[1]s</text>`+"\n",
		html.EscapeString(c.Title), chartWidth/2, grey)
	for i, p := range c.Pairs {
		draw := func(bar Bar, y int, colour, note string) {
			width, baseline := longestBar*bar.Cost/max(p.Own.Cost, p.Rival.Cost), y+barHeight-3
			fmt.Fprintf(&b, `<g fill="%s"><text x="%d" y="%d" text-anchor="end">%s</text>`, colour, labelWidth-8, baseline, html.EscapeString(bar.Label))
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" rx="2"/>`, labelWidth, y, width, barHeight)
			fmt.Fprintf(&b, `<text x="%.1f" y="%d">%s ns%s</text></g>`+"\n", labelWidth+width+6, baseline, Count(bar.Cost), note)
		}
		y := titleHeight + i*pairHeight
		draw(p.Own, y, blue, fmt.Sprintf(` <tspan font-weight="600">(%.1fx)</tspan>`, p.Rival.Cost/p.Own.Cost))
		draw(p.Rival, y+barHeight+2, grey, "")
	}
	return b.String() + "</svg>\n"
}
