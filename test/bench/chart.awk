# Draws our time over the peer's as SVG bars, with the targets. Goes after verdict.awk.

function text(x, y, attributes, words) {
  gsub(/&/, "\\&amp;", words)
  gsub(/</, "\\&lt;", words)
  printf "<text x=\"%.1f\" y=\"%d\" %s>%s</text>\n", x, y, attributes, words
}

function upright(x, from, to, attributes) {
  printf "<path d=\"M%.1f %dV%d\" %s/>\n", x, from, to, attributes
}

function x_of(ratio) {
  return left + span * ratio / longest
}

function draw_bar(bar,    y, end) {
  y = top + (bar - 1) * pitch
  text(left - 10, y + 14, "text-anchor=\"end\"", works[bar])
  text(left - 10, y + 28, "text-anchor=\"end\" font-size=\"11\" fill=\"#59636e\"", "beside " peers[bar])
  printf "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"18\" fill=\"%s\"/>\n", left, y + 8,
    x_of(ratios[bar]) - left, colours[verdicts[bar]]
  if (marks[bar]) upright(x_of(marks[bar]), y + 4, y + 30, "stroke=\"#1f2328\" stroke-width=\"2\"")
  end = marks[bar] > ratios[bar] ? marks[bar] : ratios[bar]
  text(x_of(end) + 8, y + 22, "", sprintf("%.2f %s", ratios[bar], verdicts[bar]))
}

BEGIN {
  left = 330; span = 420; top = 76; pitch = 36; longest = 1.25
  colours["met"] = "#2f7ebc"; colours["missed"] = "#d9730d"; colours[""] = "#a8b1ba"
}

is_quotient && !failed && unit != "bytes" {
  bars++
  works[bars] = work; peers[bars] = peer_name; verdicts[bars] = verdict
  ratios[bars] = ours / peer
  marks[bars] = target == "" ? 0 : rule == "rate" ? 1 / target : target + 0
  if (ratios[bars] > longest) longest = ratios[bars]
}

END {
  bottom = top + bars * pitch
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"860\" height=\"%d\" viewBox=\"0 0 860 %d\"",
    bottom + 32, bottom + 32
  print " font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">"
  print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
  text(16, 26, "font-size=\"16\" font-weight=\"bold\"", "Our time over the peer's: shorter is faster")
  text(16, 46, "fill=\"#59636e\"", caption)
  text(16, 63, "fill=\"#59636e\"", "A black mark is the target. A grey bar has none.")
  upright(x_of(1), top, bottom + 4, "stroke=\"#a8b1ba\" stroke-dasharray=\"4 3\"")
  text(x_of(1), bottom + 20, "text-anchor=\"middle\" fill=\"#59636e\"", "level with the peer")
  for (bar = 1; bar <= bars; bar++) draw_bar(bar)
  print "</svg>"
}
