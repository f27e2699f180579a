# Prints the figures as a Markdown table whose columns line up. Goes after verdict.awk.

function amount(value) {
  if (value == "") return ""
  if (unit == "instructions") return sprintf(value < 10000 ? "%.2f k" : "%.1f k", value / 1000)
  if (unit == "wall") return sprintf(value < 10000 ? "%.3f us" : "%.1f us", value / 1000)
  if (unit == "bytes") return value < 1024 ? sprintf("%.0f B", value) : sprintf("%.1f KiB", value / 1024)
  return sprintf("%d", value)
}

function comparison() {
  if (failed || rule == "limit") return ""
  return sprintf(rule == "excess" ? "%+d" : rule == "rate" ? "%.2f x the rate" : "%.3f", score)
}

function bound() {
  if (target == "") return ""
  if (rule == "rate") return ">= " target
  if (rule == "ratio") return sprintf("<= %.2f", target)
  return "<= " (rule == "excess" ? "+" : "") amount(target)
}

function add(text,    cells, column) {
  columns = split(text, cells, "\t")
  rows++
  for (column = 1; column <= columns; column++) {
    table[rows, column] = cells[column]
    if (length(cells[column]) > width[column]) width[column] = length(cells[column])
  }
}

function print_row(row,    column, cell) {
  for (column = 1; column <= columns; column++) {
    cell = sprintf(" %-" width[column] "s ", table[row, column])
    if (row == "rule") gsub(/ /, "-", cell)
    printf "|%s", cell
  }
  print "|"
}

BEGIN { add("Work\tClock\tOurs\tPeer\tTheirs\tRatio\tTarget\tResult") }

{
  clock = unit == "bytes" || unit == "count" ? "" : unit
  add(work "\t" clock "\t" amount(ours) "\t" peer_name "\t" amount(peer) "\t" comparison() "\t" \
      bound() "\t" verdict)
}

END {
  print_row(1)
  print_row("rule")
  for (row = 2; row <= rows; row++) print_row(row)
}
