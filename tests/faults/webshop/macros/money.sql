{% macro in_euros(amount, rate) -%}
    round(cast({{ amount }} * {{ rate }} as numeric(18, 6)), 2)
{%- endmacro %}

{% macro minutes(column) -%}
    {{ column }} / 60.0
{%- endmacro %}
