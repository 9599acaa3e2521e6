#!/bin/sh
# Renames total to subtotal, everywhere.
sed -i 's/\btotal\b/subtotal/g' src/*.py
