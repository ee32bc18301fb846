# Rendered from the chart by deploy/render. Do not edit.
