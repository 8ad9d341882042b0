// Every chart stands beside a table or a list of its figures, so a screen reader is spared the drawing.
import { Bar, BarChart, CartesianGrid, Pie, PieChart, ResponsiveContainer, Tooltip, XAxis, YAxis } from "recharts";
import { seriesColour } from "./tones";

export function Ring({ values }: { values: number[] }) {
  const data = values.map((value, index) => ({ value, fill: seriesColour(index) }));
  return (
    <div aria-hidden inert>
      <PieChart width={168} height={168}>
        <Pie
          data={data}
          dataKey="value"
          innerRadius={63}
          outerRadius={82}
          startAngle={90}
          endAngle={-270}
          paddingAngle={2}
          cornerRadius={4}
          stroke="none"
          isAnimationActive={false}
        />
      </PieChart>
    </div>
  );
}

interface ColumnsProps {
  series: string[];
  /** Each has a value for each series. */
  columns: { label: string; values: number[] }[];
  format: (value: number) => string;
}

const AXIS = { axisLine: false, tickLine: false, tick: { fill: "var(--muted)", fontSize: 12 } };
const TOOLTIP = { border: "1px solid var(--line)", borderRadius: 10, background: "var(--card)", fontSize: 13 };

export function StackedColumns({ series, columns, format }: ColumnsProps) {
  return (
    <div aria-hidden>
      <ResponsiveContainer height={250}>
        <BarChart data={columns} accessibilityLayer={false} margin={{ top: 10 }}>
          <CartesianGrid vertical={false} stroke="var(--line)" />
          <XAxis dataKey="label" minTickGap={28} {...AXIS} />
          <YAxis width="auto" tickFormatter={format} {...AXIS} />
          <Tooltip
            cursor={{ fill: "var(--hover)" }}
            contentStyle={TOOLTIP}
            itemStyle={{ color: "var(--text)", padding: 0 }}
            formatter={(value) => format(Number(value))}
          />
          {series.map((name, index) => (
            <Bar
              key={index}
              name={name}
              dataKey={`values[${index}]`}
              stackId="all"
              fill={seriesColour(index)}
              maxBarSize={36}
              isAnimationActive={false}
            />
          ))}
        </BarChart>
      </ResponsiveContainer>
    </div>
  );
}
