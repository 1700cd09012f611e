"""From reviews, Label Studio and choices on the page to versions of a data set."""
